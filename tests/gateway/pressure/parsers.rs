//! The children that read watches' pages.

use crate::support::*;

#[cfg(any(debug_assertions, feature = "failpoints"))]
fn children(w: &World) -> Vec<rustix::process::Pid> {
    let mut ps = std::process::Command::new("ps");
    let listed = ps.args(["-o", "pid=", "--ppid", &w.pid().to_string()]).output().unwrap().stdout;
    let pid = |id: &str| rustix::process::Pid::from_raw(id.parse().unwrap()).unwrap();
    String::from_utf8(listed).unwrap().split_whitespace().map(pid).collect()
}

#[tokio::test]
#[cfg(any(debug_assertions, feature = "failpoints"))]
async fn one_child_reads_page_after_page_is_replaced_if_it_dies_and_ends_when_idle() {
    let mut w = World::new().await;
    w.env.push(("LAPWING_FAULT_PARSER_IDLE", "5".to_owned()));
    w.start().await;
    let watch = async |name: &str| {
        let url = w.site.html(&format!("/{name}"), &format!("<p>{name}</p>"));
        has(&w.ask(OWNER, &format!("/watch {url}")).await, &[&format!("Seen now: {name}")]);
        children(&w)
    };
    // On a busy machine, a child may have waited in vain for too long.
    let mut last = Vec::new();
    until("a child that reads two pages", async || {
        let before = std::mem::replace(&mut last, watch("heron").await);
        (before.len() == 1 && before == last).then_some(())
    })
    .await;
    rustix::process::kill_process(last[0], rustix::process::Signal::KILL).unwrap();
    assert_ne!(watch("plover").await, last);
    eventually("its end", || children(&w).is_empty()).await;
}

#[tokio::test]
async fn a_hostile_page_spoils_only_its_own_check() {
    let w = World::started().await;
    let fine = format!("/watch {}", w.site.html("/fine", "<p>plover</p>"));
    has(&w.ask(OWNER, &fine).await, &["Seen now: plover"]);
    let deep = w.site.html("/deep", &"<div>".repeat(300_000));
    has(&w.ask(OWNER, &format!("/watch {deep}")).await, &["nothing was stored"]);
    has(&w.ask(OWNER, &fine).await, &["Seen now: plover"]);
}
