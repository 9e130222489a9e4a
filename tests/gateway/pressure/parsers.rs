//! The children that read watches' pages.

use crate::support::*;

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

#[tokio::test]
async fn a_child_that_is_killed_is_not_blamed_on_the_page() {
    let w = World::started().await;
    let slow = w.site.html("/slow", &"<div>".repeat(300_000));
    let before = children(&w);
    let kill = async {
        let child =
            until("a parser", async || children(&w).into_iter().find(|it| !before.contains(it)))
                .await;
        rustix::process::kill_process(child, rustix::process::Signal::KILL).unwrap();
    };
    let command = format!("/watch {slow}");
    let (said, ()) = tokio::join!(w.ask(OWNER, &command), kill);
    has(&said, &["the parser was killed from outside"]);
}

#[tokio::test]
#[cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]
async fn a_child_that_cannot_be_started_is_not_blamed_on_the_page() {
    let mut w = World::new().await;
    // The process's own program is then the loader, which takes the verb for a file.
    let script = format!(
        "#!/bin/sh\nexec /lib64/ld-linux-x86-64.so.2 {:?} \"$@\"",
        env!("CARGO_BIN_EXE_lapwing")
    );
    w.program = w.root.path().join("loaded");
    w.put("script", script);
    // A file that this process had open for writing could still be busy when it is run.
    let mut install = std::process::Command::new("install");
    assert!(install.arg(w.workspace().join("script")).arg(&w.program).status().unwrap().success());
    w.start().await;
    let said = w.ask(OWNER, &format!("/watch {}", w.site.html("/p", "<p>plover</p>"))).await;
    has(&said, &["cannot start the parser", "start it directly"]);
}
