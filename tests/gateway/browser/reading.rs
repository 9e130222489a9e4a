//! When the browser is used, and when a page counts as ready.

use super::*;

#[tokio::test]
async fn a_shell_is_rendered_and_its_notice_has_a_screenshot() {
    let Some(w) = started().await else { return };
    let url = shop(&w, 55, "<img src=/photo>");
    let added = w.ask(OWNER, &format!("/watch {url} select .price when below 40")).await;
    has(&added, &["Every 15 minutes", "with the browser", "Read as the number 55"]);
    assert!(w.site.visits("/photo").is_empty());
    has(&w.ask(OWNER, "/jobs set 1 screenshot=true").await, &["sends a screenshot"]);
    let fetches = w.site.visits("/shop").len();
    shop(&w, 35, "<img src=/photo>");
    has(&check(&w).await, &["notified", "£35"]);
    assert_eq!(w.site.visits("/shop").len(), fetches + 1);
    assert_eq!(screenshot(&w).await.width(), 1280);
    assert!(!w.site.visits("/photo").is_empty());
}

#[tokio::test]
async fn a_page_that_answers_plainly_is_not_rendered() {
    let Some(w) = started().await else { return };
    let data = r#"<script type="application/ld+json">{"@type": "Product", "offers": {"price": "49", "priceCurrency": "GBP"}}</script>"#;
    let url = shop(&w, 55, data);
    let added = w.ask(OWNER, &format!("/watch {url} when below 40")).await;
    has(&added, &["Every 5 minutes", "Read as the number 49"]);
    has(&w.ask(OWNER, &format!("/watch {url} when down")).await, &["Added"]);
    let forbidden = w.ask(OWNER, &format!("/watch {url} select .price render=false")).await;
    has(&forbidden, &["matches nothing"]);
    assert!(w.site.visits("/api").is_empty());
    let sparse =
        w.site.html("/sparse", "<h1>Open today</h1><div id=popup></div><script>1</script>");
    let added = w.ask(OWNER, &format!("/watch {sparse}")).await;
    has(&added, &["Every 5 minutes", "Seen now: Open today"]);
}

#[tokio::test]
async fn a_watch_follows_its_site_into_javascript() {
    let Some(w) = started().await else { return };
    let url = w.site.html("/shop", "<p class=price>£55</p>");
    lacks(&w.ask(OWNER, &format!("/watch {url} select .price when below 40")).await, &["browser"]);
    shop(&w, 35, "");
    check(&w).await;
    w.telegram.shows(OWNER, "is read with the browser from now on").await;
    w.telegram.shows(OWNER, "£35").await;
    has(&w.ask(OWNER, "/jobs").await, &["with the browser"]);
}

#[tokio::test]
async fn a_half_loaded_page_is_a_failure_and_no_change() {
    let Some(w) = started().await else { return };
    let url = shop(&w, 55, "");
    has(&w.ask(OWNER, &format!("/watch {url}")).await, &["Kettle £55"]);
    w.site.put("/api", Page::status(503));
    has(&check(&w).await, &["failed", "127.0.0.1/api failed (HTTP 503)"]);
    shop(&w, 55, "");
    has(&check(&w).await, &["no change"]);
    w.site.put("/api", Page::status(403));
    has(&check(&w).await, &["failed", "127.0.0.1/api failed (HTTP 403)"]);
    w.ask(OWNER, "/jobs set 1 timeout=5s").await;
    w.site.put("/api", Page { gate: Some(Gate::default()), ..Page::status(200) });
    has(&check(&w).await, &["failed", "still loading after 5 s, and waited for 127.0.0.1/api"]);
    assert_eq!(w.telegram.count(OWNER, "£0.00"), 0);
}

#[tokio::test]
async fn requests_that_never_work_do_not_hold_a_page_up() {
    let Some(w) = started().await else { return };
    w.site.put("/poll", Page { gate: Some(Gate::default()), ..Page::status(200) });
    w.site.put("/beacon", Page::status(500));
    let restless = "<script>fetch('/poll'); fetch('/beacon'); alert('Hello'); setInterval(() => fetch('/api'), 300)</script>";
    let url = shop(&w, 55, restless);
    let added = w.ask(OWNER, &format!("/watch {url} select .price")).await;
    has(&added, &["Seen now: £55", "may be incomplete"]);
    shop(&w, 35, restless);
    has(&check(&w).await, &["notified", "£35"]);
}

#[tokio::test]
async fn what_comes_late_or_in_a_web_component_is_read() {
    let Some(w) = started().await else { return };
    let page =
        "<p id=state>Loading…</p><p style='display:none'>Sold out</p><x-seat></x-seat><script>
        document.querySelector('x-seat').attachShadow({ mode: 'open' }).innerHTML = '<b>Row 7</b>';
        setTimeout(() => state.textContent = 'On sale', 7000)</script>";
    let added = w.ask(OWNER, &format!("/watch {}", w.site.html("/tickets", page))).await;
    has(&added, &["Seen now: On sale Row 7"]);
    let stuck = w.site.html("/stuck", "<p id=state>Loading…</p><script>1</script>");
    has(&w.ask(OWNER, &format!("/watch {stuck}")).await, &["stays empty even in the browser"]);
    has(&w.ask(OWNER, &format!("/watch {stuck} select #state")).await, &["only a placeholder"]);
    let wrong = w.ask(OWNER, &format!("/watch {} select .cost", shop(&w, 55, ""))).await;
    has(&wrong, &["matches nothing", ".price → £55"]);
}

#[tokio::test]
async fn web_fetch_renders_when_needed_and_shows_a_screenshot() {
    let Some(w) = started().await else { return };
    let url = shop(&w, 55, "");
    has(&w.tool("web_fetch", json!({ "url": url })).await, &["£55", "Read with the browser"]);
    lacks(&w.tool("web_fetch", json!({ "url": url, "render": false })).await, &["£55"]);
    has(&pictured(&w, "web_fetch", json!({ "url": url, "screenshot": true })).await, &["£55"]);
    let [data, missing] = ["/api", "/missing"]
        .map(|path| json!({ "url": format!("{}{path}", w.site.url()), "render": true }));
    let [data, missing] = w.tools("web_fetch", [data, missing]).await;
    has(&data, &["Error", "only for pages"]);
    has(&missing, &["Error", "HTTP 404"]);
}

#[tokio::test]
async fn with_no_browser_the_answer_says_what_to_install() {
    let w = World::started_with("browser.program = '/nowhere/chromium'").await;
    let url = shop(&w, 55, "");
    for keys in ["", "select .price", "when below 40", "render=true"] {
        let answer = w.ask(OWNER, &format!("/watch {url} {keys}")).await;
        has(&answer, &["nothing was stored", "JavaScript", "install chromium"]);
    }
    has(
        &w.tool("web_fetch", json!({ "url": url })).await,
        &["needs JavaScript", "install chromium"],
    );
    has(&w.cli(&["doctor"]).await.1, &["no browser at /nowhere/chromium"]);
}

#[tokio::test]
async fn a_selection_leaves_out_what_styles_hide() {
    let Some(w) = started().await else { return };
    let page = "<style>.off { display: none }</style>
        <p id=state><b class=off>Sold out</b><b>On sale</b></p><div class=off><a href=/x>Old</a></div>";
    let url = w.site.html("/gig", page);
    for selector in ["#state", "b", "b:nth-child(2)"] {
        let added = w.ask(OWNER, &format!("/watch {url} render=true select {selector}")).await;
        has(&added, &["Seen now: On sale"]);
    }
    let refused = w.ask(OWNER, &format!("/watch {url} render=true select a")).await;
    has(&refused, &["nothing on the page but what is empty or hidden"]);
}

#[tokio::test]
async fn a_placeholder_among_much_text_is_rendered() {
    let Some(w) = started().await else { return };
    let about = "We have let fine flats in the town centre since 1990. ".repeat(50);
    for (place, keys) in [
        ("<ul id=l><li>Fetching flats…</ul>", "select li when new"),
        ("<main id=l></main>", "when contains Leeds"),
    ] {
        let page =
            format!("<p>{about}</p>{place}<script>l.innerHTML = '<li>A flat in Leeds'</script>");
        let added = w.ask(OWNER, &format!("/watch {} {keys}", w.site.html("/flats", &page))).await;
        has(&added, &["Added", "with the browser"]);
    }
}

#[tokio::test]
async fn a_page_whose_script_breaks_is_a_failure_that_names_the_cause() {
    let Some(w) = started().await else { return };
    let about = "Tickets for every show in town. ".repeat(100);
    let page = format!("<p>{about}</p><main id=app>Loading…</main><script src=/app></script>");
    let url = w.site.html("/gig", &page);
    let script = |code: &str| w.site.put("/app", Page::of("text/javascript", code));
    has(&w.ask(OWNER, &format!("/watch {url} select #app")).await, &["/app failed (HTTP 404)"]);
    script("app.textContent = 'Sold out'");
    has(&w.ask(OWNER, &format!("/watch {url} when lacks \"sold out\"")).await, &["Added"]);
    script("undefinedName()");
    has(&check(&w).await, &["failed", "its content never came", "undefinedName is not defined"]);
    assert_eq!(w.telegram.count(OWNER, "now lacks"), 0);
}

#[tokio::test]
async fn the_first_message_of_a_stream_is_waited_for() {
    let Some(w) = started().await else { return };
    let gate = Gate::default();
    let stream = Page::of("text/event-stream", "data: £55\n\n");
    w.site.put("/live", Page { gate: Some(gate.clone()), ..stream });
    let page = "<p id=price>£35</p><script>
        new EventSource('/live').onmessage = (it) => price.textContent = it.data</script>";
    w.telegram.say(OWNER, &format!("/watch {} render=true", w.site.html("/shop", page)));
    eventually("the stream's request", || !w.site.visits("/live").is_empty()).await;
    tokio::time::sleep(std::time::Duration::from_millis(1500)).await;
    gate.open();
    w.telegram.shows(OWNER, "Seen now: £55").await;
}

#[tokio::test]
async fn a_rendered_page_may_speak_of_javascript() {
    let Some(w) = started().await else { return };
    let page = "<div id=app></div><script>app.textContent = 'JavaScript jobs: 3'</script>";
    let added = w.ask(OWNER, &format!("/watch {}", w.site.html("/jobs", page))).await;
    has(&added, &["with the browser", "Seen now: JavaScript jobs: 3"]);
}
