//! When the browser runs, and when it does not.

use rustix::process::{Pid, Signal, kill_process};

use super::*;

/// The processes below the gateway, with their command lines.
fn family(w: &World) -> Vec<(Pid, String)> {
    let listed =
        std::process::Command::new("ps").args(["-eo", "pid=,ppid=,args="]).output().unwrap();
    let listed = String::from_utf8_lossy(&listed.stdout).into_owned();
    let mut found = vec![(w.pid(), String::new())];
    for _generation in 0..8 {
        for line in listed.lines() {
            let mut ids = line.split_whitespace().map(|it| Pid::from_raw(it.parse().unwrap()));
            let (id, parent) = (ids.next().unwrap().unwrap(), ids.next().unwrap());
            let is_known = |id| found.iter().any(|it| Some(it.0) == id);
            if is_known(parent) && !is_known(Some(id)) {
                found.push((id, line.to_owned()));
            }
        }
    }
    found.split_off(1)
}

async fn read(w: &World, url: &str) -> String {
    w.tool("web_fetch", json!({ "url": url, "render": true })).await
}

#[tokio::test]
async fn it_starts_on_first_use_and_leaves_when_idle() {
    let Some(mut w) = world().await else { return };
    w.env.push(("LAPWING_FAULT_BROWSER_IDLE", "1".to_owned()));
    w.start().await;
    assert!(family(&w).is_empty());
    for price in [55, 35] {
        has(&read(&w, &shop(&w, price, "")).await, &[&format!("£{price}")]);
        eventually("the browser's end", || family(&w).is_empty()).await;
    }
    let profiles = w.home().join("tmp/.browser");
    eventually("its profile to go", || profiles.read_dir().unwrap().next().is_none()).await;
    has(&w.cli(&["doctor"]).await.1, &["browser", "Chrome/"]);
}

#[tokio::test]
async fn it_dies_with_the_gateway() {
    let Some(mut w) = started().await else { return };
    has(&read(&w, &shop(&w, 55, "")).await, &["£55"]);
    let all = family(&w);
    let has_no_sandbox = all.iter().any(|(_, line)| line.contains("--no-sandbox"));
    assert_eq!(has_no_sandbox, rustix::process::geteuid().is_root());
    w.kill().await;
    let is_alive = |id: Pid| {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", id.as_raw_nonzero()));
        stat.is_ok_and(|it| !it.contains(") Z "))
    };
    eventually("the browser's end", || !all.iter().any(|(id, _)| is_alive(*id))).await;
}

#[tokio::test]
async fn one_that_hangs_is_replaced_and_a_page_that_hangs_fails_alone() {
    let Some(mut w) = world().await else { return };
    w.env.push(("LAPWING_FAULT_BROWSER_HANG", "10".to_owned()));
    w.start().await;
    let busy = w.site.html("/busy", "<p>Hello</p><script>for (;;);</script>");
    has(
        &w.ask(OWNER, &format!("/watch {busy} render=true timeout=4s")).await,
        &["still busy after 4 s"],
    );
    let is_the_browser = |line: &str| {
        line.contains("--headless") && !line.contains("supervise") && !line.contains("bwrap")
    };
    for (id, _) in family(&w).into_iter().filter(|(_, line)| is_the_browser(line)) {
        let _ = kill_process(id, Signal::STOP);
    }
    has(&read(&w, &shop(&w, 55, "")).await, &["£55"]);
}

#[tokio::test]
async fn one_that_grows_is_replaced() {
    let Some(w) = started().await else { return };
    let hog = "<script>const all = []; setInterval(() => all.push(new Uint8Array(50e6).fill(1)), 20)</script>";
    has(&read(&w, &w.site.html("/hog", hog)).await, &["Error", "more than 1500 MB"]);
    has(&read(&w, &shop(&w, 55, "")).await, &["£55"]);
}

#[tokio::test]
async fn two_pages_are_rendered_at_a_time_and_plain_checks_do_not_wait() {
    let Some(w) = started().await else { return };
    let gate = Gate::default();
    let url =
        w.site.put("/slow", Page { gate: Some(gate.clone()), ..Page::of("text/html", "<p>Here") });
    let pages = [1, 2, 3].map(|it| json!({ "url": format!("{url}?{it}"), "render": true }));
    let meanwhile = async {
        eventually("two pages", || w.site.visits("/slow").len() == 2).await;
        w.telegram.say(OWNER, &format!("/watch {} every 1s", w.site.html("/plain", "<p>Plain")));
        w.site.visited("/plain", 3).await;
        assert_eq!(w.site.visits("/slow").len(), 2);
        gate.open();
    };
    let (read, ()) = tokio::join!(w.tools("web_fetch", pages), meanwhile);
    read.iter().for_each(|it| has(it, &["Here"]));
}
