//! Pages that need JavaScript, in the real Chromium. `.ci/run` runs the walls as root and as an
//! ordinary user. Without a browser these are left out with a word, except in CI.

mod process;
mod reading;
mod steps;
mod walls;

use crate::support::{site::Page, *};

/// The browser's program. Without one, the test is left out.
pub fn installed() -> Option<&'static str> {
    let path = std::env::var_os("PATH").unwrap();
    let is_installed =
        |name: &&str| std::env::split_paths(&path).any(|dir| dir.join(name).is_file());
    let program = ["chromium", "chromium-browser", "google-chrome"].into_iter().find(is_installed);
    if program.is_none() {
        left_out("a test of the browser, since chromium is not installed");
    }
    program
}

/// Nothing is started yet.
pub async fn world() -> Option<World> {
    installed()?;
    Some(World::new().await)
}

async fn started() -> Option<World> {
    let mut w = world().await?;
    w.start().await;
    Some(w)
}

/// A shop whose price comes from `/api`. `more` is added to its page.
pub fn shop(w: &World, price: u32, more: &str) -> String {
    w.site.put("/api", Page::of("application/json", price.to_string()));
    w.site.html(
        "/shop",
        &format!(
            "<header>Shop Deals</header><div id=app></div><footer>Imprint</footer>{more}<script>
             setTimeout(async () => {{
               app.innerHTML = '<h1>Kettle</h1><p class=price>£0.00</p>';
               const answer = await fetch('/api');
               if (answer.ok) app.lastChild.textContent = '£' + await answer.json();
             }}, 700)</script>"
        ),
    )
}

/// Has watch 1 checked now, and returns how that went.
async fn check(w: &World) -> String {
    let last = "SELECT CAST(id AS TEXT) || ' ' || state || ': ' || COALESCE(detail, '') FROM runs WHERE job_id = 1 ORDER BY id DESC LIMIT 1";
    let checked = "SELECT memory FROM jobs WHERE id = 1";
    let before = w.sql(checked).await;
    w.settle_outbox().await;
    w.ask(OWNER, "/jobs run 1").await;
    let at = |memory: &[String]| {
        serde_json::from_str::<Value>(&memory[0]).unwrap()["checked_at"].clone()
    };
    until("the check", async || (at(&w.sql(checked).await) != at(&before)).then_some(())).await;
    w.settle_outbox().await;
    w.sql(last).await.remove(0)
}

async fn screenshot(w: &World) -> image::DynamicImage {
    let find = async || w.telegram.sent(OWNER).into_iter().find_map(|sent| sent.file);
    image::load_from_memory(&until("a screenshot", find).await.1).unwrap()
}

/// Has the model call a tool whose result has a picture, and returns all that it was then sent.
async fn pictured(w: &World, tool: &str, arguments: Value) -> String {
    w.model.on("look", [calls(tool, arguments)]);
    w.ask(OWNER, "look").await;
    let sent = json!(w.model.seen().pop().unwrap().messages()).to_string();
    has(&sent, &["data:image/jpeg;base64,"]);
    sent
}
