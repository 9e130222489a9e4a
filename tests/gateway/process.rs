//! The process itself: signals, panics, the lock, a full disk, and what it leaves behind.

use crate::support::{telegram::Fault, *};

/// A command that runs for ten minutes, and that no other test on this machine uses.
pub fn unique_sleep() -> String {
    format!("sleep 600.{:09}", fastrand::u32(..1_000_000_000))
}

/// Whether any process has `argument` on its command line.
pub fn is_running(argument: &str) -> bool {
    let listing =
        std::process::Command::new("ps").args(["-A", "-ww", "-o", "args="]).output().unwrap();
    String::from_utf8_lossy(&listing.stdout).contains(argument)
}

#[tokio::test]
async fn sigterm_finishes_a_send_in_flight_and_leaves_turns_to_resume() {
    let mut w = World::started().await;
    let sending = Gate::default();
    let thinking = Gate::default();
    w.model.on("ponder", [says("thought").behind(&thinking)]);
    w.telegram.say(MEMBER, "ponder");
    w.model.asked("ponder", 0).await;
    w.telegram.fail("sendmessage", Fault::Hold(sending.clone()));
    w.ask(OWNER, "hello").await;
    let release = async {
        tokio::time::sleep(std::time::Duration::from_secs(3)).await;
        sending.open();
    };
    assert!(tokio::join!(w.terminate(), release).0.success());

    thinking.open();
    w.start().await;
    w.settle().await;
    assert_eq!([w.telegram.texts(OWNER), w.telegram.texts(MEMBER)], [["echo hello"], ["thought"]]);
}

#[tokio::test]
async fn a_second_gateway_refuses_to_start() {
    let w = World::started_on_sqlite().await;
    let (started, output) = w.cli(&["run"]).await;
    assert!(!started);
    has(&output, &["already running", "lapwing chat"]);
    assert_eq!(w.ask(OWNER, "hello").await, "echo hello");
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn no_command_outlives_a_killed_gateway() {
    let mut w = World::started().await;
    let sleep = unique_sleep();
    let command = format!("(setsid sh -c 'touch detached; exec {sleep}' &); {sleep}");
    w.model.on("linger", [calls("exec", json!({ "command": command }))]);
    w.telegram.say(OWNER, "linger");
    eventually("the command", || w.workspace().join("detached").exists()).await;
    assert!(is_running(&sleep));
    w.kill().await;
    eventually("the commands to end", || !is_running(&sleep)).await;
}

#[tokio::test]
#[cfg(any(debug_assertions, feature = "failpoints"))]
async fn a_panic_ends_only_its_own_call_or_turn() {
    let mut w = World::new().await;
    w.env.push(("LAPWING_FAULT_PANIC", "banana".into()));
    w.start().await;
    has(&w.tool("read_file", json!({ "path": "banana" })).await, &["hit a bug"]);
    has(&w.ask(OWNER, "banana").await, &["hit a bug"]);
    assert_eq!(w.ask(OWNER, "apple").await, "echo apple");
}

/// A limit on file size makes every write fail, as a full disk does, and needs no privileges.
#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_full_disk_confirms_nothing_and_loses_no_paid_answer() {
    use rustix::process::{Resource, Rlimit, prlimit};
    let w = World::started_on_sqlite().await;
    let gate = Gate::default();
    let limit = |current| {
        prlimit(Some(w.pid()), Resource::Fsize, Rlimit { current, maximum: None }).unwrap()
    };
    w.model.on("ponder", [says("thought").behind(&gate)]);
    w.telegram.say(MEMBER, "ponder");
    w.model.asked("ponder", 0).await;
    limit(Some(1));
    gate.open();
    w.telegram.say(OWNER, "hello");
    w.logs("cannot store new messages").await;
    w.logs("free some space").await;
    let warning = w.telegram.shows(OWNER, "probably full; free some space").await.text;
    assert!(!w.telegram.is_drained() && w.telegram.all_sent().len() == 1);

    limit(None);
    w.settle().await;
    assert_eq!(w.telegram.texts(OWNER), [&warning, "echo hello"]);
    assert_eq!(w.telegram.texts(MEMBER), ["thought"]);
    assert_eq!(w.model.seen().len(), 2);
}
