//! An excluded session is on no page, from the moment that it is excluded.

use super::*;

fn session_in(user: &User, dir: &str) -> Writer {
    let wire = Writer::new(&user.home(), "s");
    wire.works_in(dir);
    wire.call(1);
    wire
}

/// The addresses that show the session.
fn addresses(viewer: &Viewer) -> Vec<String> {
    viewer.page("/").says(CANARY);
    let mut all = viewer.page("/session/s").links("/call/");
    all.extend(["/session/s", "/session/s/version"].map(str::to_owned));
    all
}

#[track_caller]
fn is_absent(viewer: &Viewer, addresses: &[String]) {
    viewer.page("/").lacks(CANARY);
    for address in addresses {
        assert!(
            viewer
                .page(address)
                .lacks(CANARY)
                .0
                .starts_with("HTTP/1.1 404"),
            "{address}"
        );
    }
}

#[test]
fn a_new_exclusion_applies_at_the_next_request_and_outlasts_an_invalid_file() {
    let user = User::new();
    session_in(&user, "/clients/acme");
    let viewer = Viewer::of(&user);
    let addresses = addresses(&viewer);
    for text in ["exclude = ['/clients']", "exclude = ["] {
        user.configure(text);
        is_absent(&viewer, &addresses);
    }
    user.configure("exclude = ['/other']");
    viewer.page("/").says(CANARY);
}

#[cfg(unix)]
#[test]
fn a_new_link_to_or_from_an_excluded_folder_applies_at_once() {
    for (target, link) in [("clients", "work"), ("work", "clients")] {
        let user = User::new();
        session_in(&user, user.path("work").to_str().unwrap());
        user.configure(&format!("exclude = ['{}']", user.path("clients").display()));
        let viewer = Viewer::of(&user);
        let addresses = addresses(&viewer);
        std::os::unix::fs::symlink(user.path(target), user.path(link)).unwrap();
        is_absent(&viewer, &addresses);
    }
}

#[test]
fn a_later_index_names_the_project() {
    let user = User::new();
    let wire = session_in(&user, "/work");
    write(&wire.session.join("state.json"), "{}");
    let viewer = Viewer::of(&user);
    viewer.page("/").lacks("billing");
    let entry = json!({"sessionId": "s", "workDir": "/work/billing"});
    write(
        &user.home().join("session_index.jsonl"),
        format!("{entry}\n"),
    );
    viewer.page("/").part("sessions").says("billing");
}
