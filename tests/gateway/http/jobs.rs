//! The list of jobs, and a job's own page.

use super::operator::{copy_the_first_job, signed_in};
use crate::support::{site::Page, *};

const NAMES: &str = "#jobs .title strong";

#[tokio::test]
async fn a_watch_on_a_site_that_is_down_is_at_the_top_at_once() {
    let (w, me) = signed_in().await;
    me.add(&[("url", &w.site.html("/", "fine")), ("when", "down"), ("name", "Alder")]).await;
    let down = w.site.put("/down", Page::status(503));
    me.add(&[("url", &down), ("when", "down"), ("name", "From the form")]).await;
    w.telegram.shows(OWNER, "From the form is down").await;
    w.ask(OWNER, &format!("/watch {down} when down name From a chat")).await;
    w.ask(MEMBER, "hello").await;
    w.ask(OWNER, &format!("/watch {down} when down to=telegram:{MEMBER} name Gossip")).await;
    let page = me.open("/").await;
    assert_eq!(page.all(NAMES), ["From a chat", "From the form", "Gossip", "Alder"]);
    let wrong = page.all("#jobs li.wrong");
    assert_eq!(wrong.len(), 3);
    wrong.iter().for_each(|line| has(line, &["503 Service Unavailable"]));
    has(&page.all("title")[0], &["3 wrong"]);
    lacks(&me.open("/jobs/3").await.text(), &["not run yet"]);
    let runs = me.open_when("/jobs/2", "Down since").await.all("#runs + ul li");
    has(runs.last().unwrap(), &["the first check"]);
}

#[tokio::test]
async fn among_300_watches_each_can_be_found_and_the_reminders_still_show() {
    let (w, me) = signed_in().await;
    me.add(&[("url", &w.site.html("/", "fine")), ("name", "Alder")]).await;
    copy_the_first_job(&w, 298).await;
    me.add(&[("url", &w.site.html("/nas", "fine")), ("name", "Médiathèque"), ("tags", "a&b")])
        .await;
    w.ask(OWNER, "/remind in 1h water the ferns").await;
    w.ask(OWNER, "/jobs pause 1").await;
    for (query, name) in [
        ("q=238+copy", "Copy 238"),
        ("q=M%C3%89DIA", "Médiathèque"),
        ("q=%233", "Copy 002"),
        ("q=/nas", "Médiathèque"),
        ("tag=a%26b", "Médiathèque"),
        ("state=paused", "Alder"),
        ("kind=schedule&q=&tag=", "water the ferns"),
    ] {
        assert_eq!(me.open(&format!("/?{query}")).await.all(NAMES), [name], "{query}");
    }
    has(&me.open("/?q=ferns&state=paused").await.text(), &["No job matches"]);
    let front = me.open("/").await;
    has(&front.all("#schedules").concat(), &["water the ferns"]);
    has(&front.text(), &["All 301", "Paused 1", "1–50 of 301", "connected"]);
    let mut all = me.on_all_pages("/?q=copy", NAMES).await;
    all.dedup();
    assert_eq!(all.len(), 298);
    assert_eq!(me.open("/?skip=9999").await.all(NAMES), ["Alder"]);
}

#[tokio::test]
async fn a_button_leads_back_to_its_place_and_shows_its_result_once() {
    let (w, me) = signed_in().await;
    me.add(&[("url", &w.site.html("/", "fine")), ("name", "Alder")]).await;
    copy_the_first_job(&w, 70).await;
    let list = me.open("/?q=copy&skip=50").await;
    let after = me.press(&list, "Pause Copy 057", &[]).await;
    assert_eq!(after.at, "/?q=copy&skip=50#jobs-7");
    assert_eq!(after.all("#jobs-7").len(), 1);
    has(&after.report(), &["Paused job", "Copy 057"]);
    assert_eq!(me.open("/").await.report(), "");

    let page = me.open("/jobs/1?period=7d").await;
    let refused = me.press(&page, "Pause", &[("until", "whenever")]).await;
    assert_eq!(refused.at, "/jobs/1?period=7d#job");
    has(&refused.report(), &["Not done", "whenever"]);
    has(&me.press(&page, "Run now", &[]).await.report(), &["will run now"]);
    eventually("its check", || w.site.visits("/").len() == 2).await;
    has(&me.press(&page, "Remove it for good", &[]).await.report(), &["Removed job 1 (Alder)"]);
    assert_eq!(me.press(&page, "Run now", &[]).await.status, 404);
}

#[tokio::test]
async fn a_tag_is_paused_for_a_while_and_resumed() {
    let (w, me) = signed_in().await;
    for tags in ["rack", "rack, home", "home"] {
        me.add(&[("url", &w.site.html("/", "fine")), ("tags", tags)]).await;
    }
    let states = async || w.sql("SELECT state FROM jobs ORDER BY id").await;
    let paused = me.press(&me.open("/?tag=rack").await, "Pause all", &[("until", "2h")]).await;
    has(&paused.report(), &["Paused 2 jobs until"]);
    has(&paused.text(), &["resumes in 1h"]);
    assert_eq!(states().await, ["paused", "paused", "active"]);
    has(&me.press(&paused, "Resume all", &[]).await.report(), &["Resumed 2 jobs"]);
    assert_eq!(states().await, ["active"; 3]);
}

#[tokio::test]
async fn a_broken_price_page_says_what_was_last_seen_and_when() {
    let (w, me) = signed_in().await;
    let url = w.site.html("/kettle", "<p class=price>£55</p>");
    let page =
        me.add(&[("url", &url), ("select", ".price"), ("when", "below"), ("value", "40")]).await;
    let read_at = page.all(".runs time").remove(0);
    w.site.put("/kettle", Page::status(500));
    w.skip(TimeDelta::hours(1));
    for path in ["/", "/jobs/1"] {
        let text = me.open_when(path, "Failing").await.text();
        has(&text, &[&format!("Last seen £55, at {read_at}"), "500 Internal Server Error"]);
        lacks(&text, &["now 55", "now £55"]);
    }
}

#[tokio::test]
async fn a_long_diff_shows_its_new_lines_and_can_be_read_whole() {
    let (w, me) = signed_in().await;
    let text = |word: &str| {
        let line = |number| format!("<p>{word} {number} &lt;i&gt; {}</p>", "and so on ".repeat(30));
        w.site.html("/terms", &(1..=80).map(line).collect::<String>())
    };
    let page = me.add(&[("url", &text("Old"))]).await;
    text("New");
    me.press(&page, "Run now", &[]).await;
    let page = me.open_when("/jobs/1", "notified").await;
    has(&page.all("pre.added").concat(), &["+ New 1 <i>"]);
    has(&page.all(".runs li")[0], &["− Old 6", "+ New 6"]);
    has(&w.cli(&["jobs", "explain", "1"]).await.1, &["+ New 1"]);
    let whole = me.follow(&page, "Whole change").await;
    assert_eq!(whole.all("h3"), ["80 lines added", "80 lines removed"]);
    has(&whole.text(), &["+ New 80", "− Old 80"]);
}

#[tokio::test]
async fn only_the_last_diffs_are_kept() {
    let (w, me) = signed_in().await;
    let added = me.add(&[("url", "push")]).await;
    let hook = super::hook_in(&added.report());
    for number in 1..=22 {
        super::client().post(&hook).body(format!("call {number}")).send().await.unwrap();
    }
    let kept = w.sql("SELECT body FROM run_diffs ORDER BY run_id").await;
    assert_eq!((kept.len(), &*kept[0]), (20, "call 3"));
    assert_eq!(me.on_all_pages("/jobs/1", ".runs li").await.len(), 22);
}

#[tokio::test]
async fn a_watchs_page_has_its_chart_uptime_and_incidents_for_the_chosen_period() {
    let (w, me) = signed_in().await;
    me.add(&[("url", &w.site.html("/", "fine")), ("when", "down"), ("every", "1h")]).await;
    let (day, hour) = (86_400_000, 3_600_000);
    let then = (chrono::Utc::now().timestamp_millis() / day - 5) * day;
    w.sql(&format!(
        "INSERT INTO samples VALUES (1, {day}, {then}, {day}, {}, 2, 800, 300, 500),
           (1, {day}, {}, {day}, 0, 1, 900, 900, 900);
         WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 11)
         INSERT INTO incidents SELECT 1, {then} + i, {then} + {hour}, 'cause ' || i FROM n",
        12 * hour - 60_000,
        then + day
    ))
    .await;
    let page = me.open("/jobs/1").await;
    has(&page.all(".totals").concat(), &["Uptime100%", "Incidents0"]);
    let week = me.follow(&page, "7d").await;
    has(&week.all(".totals").concat(), &["Uptime75.0", "Incidents12", "Highest900 ms"]);
    assert_eq!(week.all(".values span"), ["1000 ms", "500 ms", "0 ms"]);
    assert!(week.all(".times text").len() >= 2);
    assert_eq!(week.all(".plot polyline").len(), 2, "the days with no checks are a gap");
    assert_eq!(me.on_all_pages(&week.at, "#incidents + ul li").await.len(), 12);
}

#[tokio::test]
async fn a_damaged_job_is_listed_as_wrong_and_can_be_removed() {
    let (w, me) = signed_in().await;
    me.add(&[("url", &w.site.html("/", "fine"))]).await;
    w.sql("UPDATE jobs SET action = '{'").await;
    has(&me.open("/").await.all("li.wrong").concat(), &["Damaged", "cannot run"]);
    has(
        &me.press(&me.open("/jobs/1").await, "Remove it for good", &[]).await.report(),
        &["Removed"],
    );
}
