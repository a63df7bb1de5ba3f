//! The recorder, with the test in the script's place.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Stdio};

use super::upkeep::capture_from;
use super::*;

const BEGIN: u8 = 1;
const SENT: u8 = 2;
const HEADERS: u8 = 3;
const RECEIVED: u8 = 4;
const END: u8 = 5;

struct Tap {
    command: Child,
    socket: UnixStream,
    /// Where the tapped process says that it is.
    place: Value,
    count: u32,
}

impl Tap {
    fn start(user: &User) -> Self {
        let mut command = user.command(env!("CARGO_BIN_EXE_kimi-otel"));
        command.args([
            "tap",
            "--",
            "/bin/sh",
            "-c",
            r#"echo "$KIMI_OTEL_TAP"; read _; :"#,
        ]);
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut command = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(command.stdout.take().unwrap()).lines();
        let line = lines.next().unwrap().unwrap();
        let address = line.split('"').nth(3).unwrap();
        assert_eq!(mode(Path::new(address).parent().unwrap()), 0o700);
        let mut tap = Self {
            socket: UnixStream::connect(address).unwrap(),
            command,
            place: json!({"cwd": "/elsewhere"}),
            count: 0,
        };
        tap.send(0, r#"{"node": "v22.19.0"}"#);
        tap
    }

    fn send(&mut self, kind: u8, payload: impl AsRef<[u8]>) {
        let payload = payload.as_ref();
        let time = kimi_otel::model::Millis::now().get().to_le_bytes();
        let length = u32::try_from(payload.len()).unwrap().to_le_bytes();
        let frame = [
            &[kind][..],
            &self.count.to_le_bytes(),
            &time,
            &length,
            payload,
        ]
        .concat();
        for piece in frame.chunks(7 + frame.len() / 3) {
            self.socket.write_all(piece).unwrap();
        }
    }

    fn begin(&mut self, call: &Traffic) {
        self.count += 1;
        let mut begin = self.place.clone();
        (begin["url"], begin["headers"]) = (json!(call.url), json!([]));
        self.send(BEGIN, begin.to_string());
        self.send(SENT, &call.request);
        self.send(
            HEADERS,
            r#"{"status": 200, "headers": ["X-Request-Id", "req"]}"#,
        );
        self.send(RECEIVED, &call.response);
    }

    fn call(&mut self, call: &Traffic) {
        self.begin(call);
        self.send(END, "null");
    }

    /// What the recorder says at the end.
    fn finish(self) -> String {
        drop(self.socket);
        let output = self.command.wait_with_output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stderr).unwrap()
    }
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

/// A session in a folder of the same name.
fn session(user: &User, name: &str) -> Writer {
    let wire = Writer::new(&user.home(), name);
    fs::create_dir_all(user.path(name)).unwrap();
    wire.works_in(user.path(name).to_str().unwrap());
    wire
}

fn sessions(user: &User) -> Vec<String> {
    let names = user.captures().sessions().unwrap();
    names.iter().map(ToString::to_string).collect()
}

#[test]
fn a_call_is_saved_while_it_runs_and_when_it_ends_in_files_for_the_owner_only() {
    let (user, call) = (User::new(), chat("s", CANARY));
    let mut tap = Tap::start(&user);
    tap.begin(&call);
    eventually("the running call", || !attempts(&user, "s").is_empty());
    assert_eq!(attempts(&user, "s")[0].outcome, Outcome::Unfinished);
    tap.send(RECEIVED, ": more");
    tap.send(END, "null");
    tap.begin(&call);
    assert_eq!(tap.finish(), "");

    let captures = user.captures();
    let [(id, whole), (_, cut)] = &captures.list(Some("s")).unwrap()[..] else {
        panic!("not two attempts");
    };
    assert!(whole.is_success() && cut.outcome == Outcome::Unfinished);
    assert_eq!(whole.request_id.as_deref(), Some("req"));
    let response = captures.load(*id).unwrap().unwrap().response;
    assert_eq!(response, [&call.response[..], b": more"].concat());
    assert_eq!(mode(captures.dir()), 0o700);
    assert!(
        files_under(captures.dir())
            .iter()
            .all(|file| mode(file) == 0o600)
    );
}

#[test]
fn a_node_that_shows_no_bodies_is_named() {
    let user = User::new();
    let mut tap = Tap::start(&user);
    tap.call(&Traffic {
        request: Vec::new(),
        ..chat("s", "")
    });
    assert!(tap.finish().contains("Node v22.19.0 is too old"));
}

#[test]
fn what_came_before_a_malformed_frame_is_kept() {
    let user = User::new();
    let mut tap = Tap::start(&user);
    tap.begin(&chat("s", ""));
    tap.send(99, "?");
    assert!(tap.finish().contains("cannot read"));
    assert_eq!(sessions(&user), ["s"]);
}

#[test]
fn a_damaged_file_is_begun_anew() {
    let user = User::new();
    write(&user.captures().file(), CANARY.repeat(100));
    let mut tap = Tap::start(&user);
    tap.call(&chat("s", ""));
    assert!(tap.finish().contains("was damaged"));
    assert_eq!(sessions(&user), ["s"]);
}

#[test]
fn one_process_with_many_sessions_has_only_the_allowed_ones_captured() {
    let user = User::new();
    let names = ["public", "private", "fork", "resumed", "moved"];
    let [_, _, fork, _, moved] = names.map(|name| session(&user, name));
    let state = json!({"cwd": user.path("fork"), "forkedFrom": "private"});
    write(&fork.session.join("state.json"), state.to_string());
    user.configure("exclude = ['~/private']");

    let mut tap = Tap::start(&user);
    for name in ["moved", "private", "fork", "nowhere", "resumed", "public"] {
        tap.call(&chat(name, CANARY));
    }
    tap.call(&title());
    eventually("the calls", || sessions(&user).contains(&"public".into()));
    assert_eq!(sessions(&user), ["moved", "public", "resumed"]);
    moved.works_in(user.path("private/below").to_str().unwrap());
    tap.place = json!({"cwd": user.path("private")});
    tap.call(&chat("resumed", CANARY));
    tap.place = json!({});
    tap.call(&chat("resumed", CANARY));

    let warning = tap.finish();
    assert!(warning.contains("1 request(s) were not captured: there are exclusions"));
    assert_eq!(sessions(&user), ["public"]);
    assert_eq!(attempts(&user, "public").len(), 1);
    assert_eq!(user.captures().list(None).unwrap(), []);
}

#[test]
fn a_session_in_a_home_that_a_launcher_chose_is_found() {
    let user = User::new();
    session(&user, "private");
    user.configure("exclude = ['~/private']");
    Writer::new(&user.path("other"), "s");
    let mut tap = Tap::start(&user);
    tap.place = json!({"cwd": user.path(""), "home": "other"});
    tap.call(&chat("s", ""));
    assert_eq!(tap.finish(), "");
    assert_eq!(sessions(&user), ["s"]);
}

#[test]
fn a_later_exclusion_removes_captures_even_of_a_session_that_is_deleted() {
    let user = User::new();
    let mut tap = Tap::start(&user);
    for name in ["public", "private", "secret"] {
        session(&user, name);
        tap.call(&chat(name, CANARY));
    }
    eventually("the calls", || sessions(&user).len() == 3);
    user.configure("exclude = ['~/secret']");
    tap.call(&chat("secret", CANARY));
    eventually("the removal", || sessions(&user) == ["private", "public"]);
    tap.finish();

    fs::remove_dir_all(user.home()).unwrap();
    user.configure("exclude = ['~/private']");
    user.run(&["show", "--session", "private"]).exits(1);
    assert_eq!(sessions(&user), ["public"]);
}

#[test]
fn nothing_is_captured_while_the_settings_are_broken() {
    let user = User::new();
    let mut tap = Tap::start(&user);
    user.configure("exclude = ['~/priv");
    tap.call(&chat("s", CANARY));
    assert!(tap.finish().contains("the exclusions are not known"));
    assert!(sessions(&user).is_empty());
}

#[test]
fn half_a_configuration_captures_nothing_excluded_and_deletes_nothing() {
    let user = User::new();
    for name in ["public", "private", "old"] {
        session(&user, name);
    }
    capture_from(&user, 30, "old");
    let half = "tap_max_size = '1GB'\n";
    let whole = format!("{half}tap_max_age = '90d'\nexclude = ['~/private']");
    user.configure(&whole);
    let mut tap = Tap::start(&user);
    user.configure(half);
    tap.call(&chat("private", CANARY));
    tap.call(&chat("public", CANARY));
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert_eq!(sessions(&user), ["old"]);
    user.configure(&format!("{whole}\n# saved"));
    assert_eq!(tap.finish(), "");
    assert_eq!(sessions(&user), ["old", "public"]);
}

#[test]
fn an_idle_recorder_removes_what_expires() {
    let user = User::new();
    let mut tap = Tap::start(&user);
    tap.call(&chat("s", ""));
    eventually("the call", || sessions(&user) == ["s"]);
    capture_from(&user, 15, "old");
    eventually("the expiry", || sessions(&user) == ["s"]);
    assert_eq!(tap.finish(), "");
}

#[test]
fn a_request_that_cannot_fit_is_lost_alone() {
    let (user, mut random) = (User::new(), fastrand::Rng::with_seed(5));
    user.configure("tap_max_size = '1MB'");
    let mut tap = Tap::start(&user);
    let noise: String = (0..1_400_000).map(|_| random.alphanumeric()).collect();
    tap.call(&chat("earlier", CANARY));
    tap.call(&chat("huge", &noise));
    tap.call(&chat("repetitive", &"again ".repeat(250_000)));
    let warning = tap.finish();
    assert!(
        warning.contains("1 request(s) were not captured: each is too large"),
        "{warning}"
    );
    assert_eq!(sessions(&user), ["earlier", "repetitive"]);
}

#[test]
fn the_keys_of_a_home_are_hidden_though_no_request_carried_them() {
    let user = User::new()
        .with("MY_KEY", "SECRET-named-variable")
        .with("OPENAI_API_KEY", "SECRET-usual-variable");
    let config = r#"
        [providers.one]
        api_key = "SECRET-of-a-provider"
        # api_key = "SECRET-commented-out"
        base_url = "https://example.com/v1?key=SECRET-in-a-query"
        custom_headers = { X-Auth = "Bearer SECRET-in-a-header", X-Title = "ordinary-project" }
        oauth = { storage = "file", key = "ordinary/kimi-code" }
        [providers.two]
        api_key_env = "MY_KEY"
        env = { KIMI_API_KEY = "SECRET-in-a-table" }
    "#;
    let files = [
        ("config.toml", config),
        (
            "credentials/kimi-code.json",
            r#"{"refresh_token": "SECRET-of-a-login", "scope": "ordinary-scope"}"#,
        ),
        (
            "credentials/mcp/a-tokens.json",
            r#"{"access_token": "SECRET-of-a-server"}"#,
        ),
        (
            "mcp.json",
            r#"{"mcpServers": {"a": {"env": {"GH_TOKEN": "SECRET-of-a-program"}}}}"#,
        ),
    ];
    let mut tap = Tap::start(&user);
    let mut prompt = String::from("SECRET-named-variable SECRET-usual-variable");
    for (name, text) in files {
        write(&user.home().join(name), text);
        prompt += text;
    }
    tap.call(&chat("s", &prompt));
    assert_eq!(tap.finish(), "");
    let (id, _) = user.captures().list(Some("s")).unwrap().remove(0);
    let request = String::from_utf8(user.captures().load(id).unwrap().unwrap().request).unwrap();
    let counts = ["SECRET", "(hidden)", "ordinary"].map(|word| request.matches(word).count());
    assert_eq!(counts, [0, 10, 3], "{request}");
}
