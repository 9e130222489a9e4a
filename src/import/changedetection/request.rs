//! How a watch gets its page: the request, or the browser and its steps.

use anyhow::Result;

use super::{
    data::{self, Watch},
    scope::Scope,
};
use crate::{
    browser::Step,
    import::plan::{Plan, is_a_selector},
};

pub fn plan(scope: &Scope, plan: &mut Plan) -> Result<()> {
    let Scope { watch, data, .. } = scope;
    let application = &data.settings.application;
    let address = watch.url.0.trim();
    let url = plan.web_address(address.trim_start_matches("source:"))?;
    if address.starts_with("source:") {
        plan.doubt("it compared the page's source, and this watch sees only the visible text");
    }
    if watch.content_type.0.contains("pdf") || url.path().to_lowercase().ends_with(".pdf") {
        plan.doubt("a watch cannot read a PDF");
    }
    let headers = headers(scope, plan);
    let texts = headers.iter().map(|(_, value)| ("headers", value.as_str()));
    for (key, text) in texts.chain([("url", address), ("body", &watch.body.0)]) {
        if is_a_template(text) {
            plan.doubt(format!("the Jinja template in its `{key}` is not filled in"));
        }
    }
    plan.headers(headers);
    let backend = watch.fetch_backend.given().filter(|it| *it != "system");
    let backend = backend.or(application.fetch_backend.given()).unwrap_or("html_requests");
    let steps = steps(watch, plan);
    if backend != "html_requests" || !steps.is_empty() {
        in_the_browser(watch, &steps, plan)?;
    } else {
        plan.method_and_body(watch.method.given(), watch.body.given());
    }
    if watch.ignore_status_codes.0 || application.ignore_status_codes.0 {
        plan.set("status", "200-999");
    }
    let proxy = watch.proxy.given().or(data.settings.requests.proxy.given());
    if proxy.is_some_and(|it| it != "no-proxy") {
        plan.doubt("it does not use its own proxy; `proxy` in config.toml is one for all requests");
    }
    Ok(())
}

fn is_a_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

/// In the order in which they replace each other.
fn headers(scope: &Scope, plan: &mut Plan) -> Vec<(String, String)> {
    let Scope { watch, data, uuid, .. } = scope;
    let set = watch.headers.iter().chain(&data.settings.headers);
    let mut all: Vec<_> = set.map(|(name, value)| (name.clone(), value.0.clone())).collect();
    let of_tags = scope.tag_names().into_iter().map(|name| {
        format!("headers-{}.txt", name.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase())
    });
    for path in ["headers.txt".to_owned(), format!("{uuid}/headers.txt")].into_iter().chain(of_tags)
    {
        match data.header_files.get(&path) {
            Some(Ok(text)) => {
                let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
                let pairs = lines.filter_map(|line| line.split_once(':'));
                all.extend(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())));
            }
            Some(Err(why)) => plan.doubt(format!("it lacks the headers in {path}: {why}")),
            None => {}
        }
    }
    all
}

fn in_the_browser(watch: &Watch, steps: &[Step], plan: &mut Plan) -> Result<()> {
    plan.set("render", true);
    plan.note("it needs Chromium or Chrome on this machine, which `lapwing doctor` looks for");
    if !steps.is_empty() {
        plan.set("steps", serde_json::to_value(steps)?);
    }
    if watch.notification_screenshot.0 {
        plan.set("screenshot", true);
    }
    if watch.method.given().is_some_and(|it| it != "GET") || watch.body.given().is_some() {
        plan.note("its method and body are left out, since a browser sends neither");
    }
    if watch.webdriver_js_execute_code.given().is_some() {
        plan.doubt("its JavaScript is not run");
    }
    if watch.webdriver_delay.positive().is_some() {
        plan.note(NO_FIXED_WAIT);
    }
    Ok(())
}

const NO_FIXED_WAIT: &str = "it waits until the page is ready, and not for a fixed time";

fn steps(watch: &Watch, plan: &mut Plan) -> Vec<Step> {
    let mut steps = Vec::new();
    for (data::Step { operation, selector, optional_value }, number) in
        watch.browser_steps.iter().zip(1..)
    {
        let css =
            selector.given().filter(|it| !it.starts_with(['/', '(', '$']) && is_a_selector(it));
        let css = css.filter(|it| !it.starts_with("xpath")).map(str::to_owned);
        let text = optional_value.0.clone();
        match (operation.given().unwrap_or("Choose one"), css, steps.last_mut()) {
            ("Choose one", ..) | ("Goto site", _, None) => {}
            ("Enter text in field" | "Select by label" | "Select by value", Some(fill), _)
                if !text.trim().is_empty() && !is_a_template(&text) =>
            {
                steps.push(Step::Fill { fill, text });
            }
            ("Press Enter", _, Some(Step::Fill { text, .. })) => text.push('\n'),
            ("Click element", Some(click), _) => steps.push(Step::Click { click, optional: false }),
            ("Click element if exists", Some(click), _) => {
                steps.push(Step::Click { click, optional: true });
            }
            ("Wait for seconds", ..) => plan.note(NO_FIXED_WAIT),
            (other, ..) => plan.doubt(format!(
                "step {number} ({other}) is left out; a step can fill in plain text, click or wait, \
                 by a CSS selector"
            )),
        }
    }
    steps
}
