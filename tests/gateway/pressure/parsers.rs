//! The children that read watches' pages.

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

fn children(w: &World) -> Vec<Pid> {
    let mut ps = std::process::Command::new("ps");
    let listed = ps.args(["-o", "pid=", "--ppid", &w.pid().to_string()]).output().unwrap().stdout;
    let pid = |id: &str| Pid::from_raw(id.parse().unwrap()).unwrap();
    String::from_utf8(listed).unwrap().split_whitespace().map(pid).collect()
}

#[tokio::test]
async fn one_child_reads_page_after_page_is_replaced_if_it_dies_and_ends_when_idle() {
    let w = World::started().await;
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
    kill_process(last[0], Signal::KILL).unwrap();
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
