//! The file of captures.

use super::*;

#[test]
fn a_capture_comes_back_as_it_was_stored() {
    let user = User::new();
    let captures = user.captures();
    let empty = captures.revision().unwrap();
    assert_eq!(captures.list(Some("one")).unwrap(), []);
    assert!(!captures.file().exists());

    let call = chat("one", CANARY);
    let id = user.capture(&call);
    user.capture(&chat("two", "other"));
    let capture = captures.load(id).unwrap().unwrap();
    assert_eq!(capture, captured(&call));
    assert_eq!(capture.request, call.request);
    assert_eq!(capture.response, call.response);
    assert_eq!(captures.list(Some("one")).unwrap(), [(id, capture.attempt)]);
    assert_eq!(captures.sessions().unwrap(), ["one", "two"]);
    assert_ne!(captures.revision().unwrap(), empty);
}
