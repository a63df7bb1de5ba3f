//! No content and no secret in anything sent, stored or logged.

use std::fs;

use crate::support::*;

fn assert_clean(user: &User, runs: &[Run]) {
    let stored = files_under(&user.path(".local"))
        .into_iter()
        .map(|file| fs::read(file).unwrap());
    let printed = runs
        .iter()
        .map(|run| format!("{}{}", run.out, run.err).into_bytes());
    for bytes in stored.chain(printed).chain(user.sink.log().bodies.clone()) {
        for secret in [CANARY, TOKEN] {
            assert!(
                memchr::memmem::find(&bytes, secret.as_bytes()).is_none(),
                "{secret} in {}",
                String::from_utf8_lossy(&bytes)
            );
        }
    }
}

#[test]
fn no_fixture_leaks_whole_or_with_every_line_spoiled() {
    let user = User::new()
        .with("KIMI_OTEL_TOKEN", TOKEN)
        .with("KIMI_OTEL_LOG", "trace");
    let mut homes = vec![format!("--home={}", repository("fixtures/demo").display())];
    for case in cases() {
        let (whole, spoiled) = (
            repository(&format!("fixtures/cases/{case}/home")),
            user.path(&case),
        );
        for file in files_under(&whole) {
            let text = fs::read_to_string(&file)
                .unwrap()
                .replace(r#""time":1"#, &format!(r#""event":"{CANARY}","time":2"#));
            let torn: Vec<_> = text
                .lines()
                .map(|line| &line[..line.floor_char_boundary(line.len() * 9 / 10)])
                .collect();
            write(
                &spoiled.join(file.strip_prefix(&whole).unwrap()),
                text.clone() + &torn.join("\n"),
            );
        }
        homes.extend([whole, spoiled].map(|home| format!("--home={}", home.display())));
    }
    let run = |arguments: &[&str]| {
        user.run(
            &arguments
                .iter()
                .copied()
                .chain(homes.iter().map(String::as_str))
                .collect::<Vec<_>>(),
        )
    };
    let export = run(&[
        "export",
        "--final",
        "--project-labels",
        ALL_SIGNALS[0],
        ALL_SIGNALS[1],
    ])
    .ok()
    .says("damaged line");
    assert!(user.sink.received().calls().len() > 100);
    assert_clean(
        &user,
        &[
            export,
            run(&["status"]).ok(),
            run(&["doctor"]),
            run(&["report", "--by", "tool"]).ok(),
        ],
    );
}

#[test]
fn a_server_that_quotes_our_token_does_not_get_it_logged() {
    let user = User::with_case("c-tools").with("KIMI_OTEL_TOKEN", TOKEN);
    user.sink.set(Mood::Status(400));
    assert_clean(
        &user,
        &[
            user.run(&["export"]).exits(1).says("unwelcome"),
            user.run(&["status"]).says("unwelcome"),
        ],
    );
}

#[test]
fn an_unreadable_wire_is_named_without_its_workspace() {
    let user = User::new();
    fs::create_dir_all(
        user.home()
            .join(format!("sessions/wd_{CANARY}_0/s/agents/main/wire.jsonl")),
    )
    .unwrap();
    assert_clean(
        &user,
        &[user.run(&["export"]).says("s/agents/main/wire.jsonl")],
    );
}

#[test]
fn a_tool_name_that_the_model_made_up_carries_no_text() {
    let user = User::new();
    let result =
        serde_json::json!({"output": format!("Tool \"{CANARY}\" not found"), "isError": true});
    Writer::new(&user.home(), "s").tool(CANARY, serde_json::json!({}), result);
    assert_clean(
        &user,
        &[user.run(&["export"]).ok().says("sent 1 log records")],
    );
}

#[test]
fn a_redirect_is_not_followed() {
    let (user, elsewhere) = (
        User::with_case("c-tools").with("KIMI_OTEL_TOKEN", TOKEN),
        Sink::start(None),
    );
    user.sink.set(Mood::RedirectingTo(elsewhere.url.clone()));
    user.run(&["doctor"])
        .exits(1)
        .says("redirects are not followed");
    assert!(elsewhere.log().headers.is_empty());
}

#[cfg(unix)]
#[test]
fn state_and_configuration_are_for_their_owner_only() {
    use std::os::unix::fs::PermissionsExt;
    let user = User::with_case("c-tools").with("KIMI_OTEL_TOKEN", TOKEN);
    user.run(&["init", "--yes"]).ok();
    let running = user.spawn(&["run"]);
    eventually("a call", || !user.sink.received().calls().is_empty());
    let ours = [
        files_under(&user.path(".local")),
        files_under(&user.path(".config")),
        vec![user.path(".local/state/kimi-otel")],
    ]
    .concat();
    assert!(ours.len() >= 7, "{ours:?}");
    assert!(
        ours.iter()
            .all(|path| path.metadata().unwrap().permissions().mode() & 0o077 == 0),
        "{ours:?}"
    );
    drop(running);
}

#[test]
fn kimi_codes_files_are_only_read() {
    let user = User::with_case("c-fork");
    let snapshot = || {
        files_under(&user.home())
            .into_iter()
            .map(|file| (file.metadata().unwrap().modified().unwrap(), file))
            .collect::<Vec<_>>()
    };
    let before = snapshot();
    user.export(&[]);
    assert_eq!(snapshot(), before);
}

#[test]
fn excluded_directories_send_nothing_even_half_made_or_already_queued() {
    let user = User::new();
    for (output, dir) in [
        (1, "/work/open"),
        (2, "/work/secret/deep"),
        (3, "/work/secretive"),
        (4, "/work/later"),
    ] {
        let wire = Writer::new(&user.home(), &format!("s{output}"));
        wire.works_in(dir);
        wire.call(output);
    }
    let half_made = Writer::new(&user.home(), "half-made");
    half_made.call(5);
    fs::remove_file(half_made.session.join("state.json")).unwrap();
    user.configure("exclude = ['/work/secret/']");
    user.run(&["export", "--signals", "logs", "--events", "compaction"])
        .exits(1)
        .says("1 file(s) not read");
    user.configure("exclude = ['/work/secret/', '/work/x/../later']");
    user.run(&["export"]).exits(1);
    user.sink.take().assert_has(&[1, 3]);
    user.run(&["status"])
        .says("whether its directory is excluded");
    half_made.works_in("/work/open");
    assert_eq!(user.export(&[]).distinct_outputs(), [5]);
}

#[test]
fn a_comment_after_a_git_remote_is_not_sent() {
    let user = User::new();
    let remote =
        format!("[remote \"origin\"]\n\turl = https://git.test/acme/shop.git ; was {CANARY}\n");
    write(&user.path("shop/.git/config"), remote);
    let wire = Writer::new(&user.home(), "s");
    wire.works_in(user.path("shop").to_str().unwrap());
    wire.call(1);
    assert_clean(&user, &[user.run(&["export", "--project-labels"]).ok()]);
    assert_eq!(user.sink.take().calls()[0]["vcs.repository.name"], "shop");
}
