//! Whether a watch's source, rule and keys go together. A key that would do nothing is refused.

use anyhow::Result;

use super::{
    Input, Options, Watch,
    options::{GivenOptions, Method},
    rule::Rule,
    sources::{Cost, Traits},
    step::Step,
};
use crate::errors::{AtKey, bail, ensure};

/// `given` are the keys that have just been set, and `has_timing` says whether `every` was too.
pub fn check(watch: &Watch, given: &GivenOptions, has_timing: bool) -> Result<()> {
    check_rule(watch).at_key("when")?;
    let is_given = |key: &str| match key {
        "select" => given.select.is_some(),
        "ignore" => given.ignore.is_some(),
        "host" => given.host.is_some(),
        "every" => has_timing,
        _ => true,
    };
    // Stored watches may already hold those four to no effect.
    if let Some((key, why)) = idle_keys(watch).find(|(key, _)| is_given(key)) {
        let clear =
            if key == "every" { String::new() } else { format!(", or clear it with {key}=none") };
        bail!(at key, "`{key}` has no effect {why}; leave it out{clear}");
    }
    let Options { method, body, .. } = &watch.options;
    ensure!(
        *method != Some(Method::Head) || (!watch.needs_content() && body.is_none()),
        at "method",
        "method=HEAD sends no body and gets none to read; use it with when down and no `expect`, `select` or `body`, or write method=GET"
    );
    ensure!(
        !watch.options.needs_the_browser() || watch.options.suits_the_browser(),
        at "render",
        "render=true, `steps` and `screenshot` use the browser, which does not go with render=false, `method` or `body`; clear one side, as in render=none"
    );
    Ok(())
}

fn check_rule(watch: &Watch) -> Result<()> {
    let Traits { noun, has_content, default_rule, .. } = watch.source.traits();
    let input = watch.rule.input();
    ensure!(
        has_content || !input.is_content(),
        "{noun} has no content; use when down or when slower"
    );
    ensure!(
        !watch.is_pushed() || input != Input::Duration,
        "{noun} makes no request to time; use when down"
    );
    ensure!(
        default_rule.input() != Input::List || input == Input::List,
        "{noun} gives a list; use when new, or when new \"WORDS\" to pick from it"
    );
    match watch.rule {
        Rule::Called if !watch.is_pushed() => {
            bail!("only a push watch is called; write /watch push when called")
        }
        Rule::Unchanged(_) if watch.is_pushed() => {
            bail!("to hear that calls have stopped, write /watch push every 1h when down")
        }
        Rule::Above(limit) if limit >= 100.0 && watch.source.traits().reads_the_host => {
            bail!(
                "a disk is read in per cent used, which is never above {limit}; write when above 90"
            )
        }
        Rule::Drops(Step::Percent(share)) if share > 100.0 => {
            bail!("a price cannot drop by {share}%; write when drops 10%")
        }
        _ => Ok(()),
    }
}

/// The keys that do nothing, each with the case in which it does nothing.
pub fn idle_keys(watch: &Watch) -> impl Iterator<Item = (&'static str, &'static str)> {
    let Traits { has_content, is_http, is_markup, command, cost, .. } = watch.source.traits();
    let set = &watch.options;
    let is_pushed = watch.is_pushed();
    let reads_content = watch.rule.input().is_content();
    let reads_nothing = !has_content || (is_pushed && !reads_content);
    let has_select = set.select.is_some();
    let has_host = set.host == Some(true);
    let is_a_heartbeat = is_pushed && !reads_content;
    let has_fields = set.say.as_ref().is_some_and(|say| say.has_fields());
    let not_on_the_web = "on anything but a web address";
    let cases = [
        (has_select && reads_nothing, "select", "where no content is read"),
        (has_select && !is_markup, "select", "on a source with no markup"),
        (
            has_select && !reads_content && command.is_some() && set.expect.is_none(),
            "select",
            "where only a command's exit code counts",
        ),
        (set.ignore.is_some() && !reads_content, "ignore", "with this rule"),
        (set.remove.is_some() && !is_markup, "remove", "on a source with no markup"),
        (
            set.remove.is_some() && !reads_content && set.select.is_none(),
            "remove",
            "with this rule",
        ),
        (set.extract.is_some() && !reads_content && !has_select, "extract", "with this rule"),
        (
            set.confirm > Some(1) && matches!(watch.rule, Rule::New(_) | Rule::Called),
            "confirm",
            "with this rule",
        ),
        (set.grace.is_some() && !is_a_heartbeat, "grace", "except on a push watch with when down"),
        (has_fields && !(reads_content && is_markup), "say", "with fields, where no JSON is read"),
        (has_fields && watch.rule.input() == Input::List, "say", "with fields, on a list"),
        (set.repeat.is_some() && !watch.rule.can_hold(), "repeat", "with a rule that tells events"),
        (set.depends_on.is_some() && is_pushed && reads_content, "depends_on", "on a webhook"),
        (has_host && watch.commands().is_empty(), "host", "without a command or a fix"),
        (
            is_pushed && reads_content,
            "every",
            "on a webhook, unless it is a heartbeat with when down",
        ),
        (set.method.is_some() && !is_http, "method", not_on_the_web),
        (set.headers.is_some() && !is_http, "headers", not_on_the_web),
        (set.body.is_some() && !is_http, "body", not_on_the_web),
        (set.render.is_some() && !is_http, "render", not_on_the_web),
        (set.steps.is_some() && !is_http, "steps", not_on_the_web),
        (set.screenshot.is_some() && !is_http, "screenshot", not_on_the_web),
        (set.status.is_some() && !is_http, "status", not_on_the_web),
        (set.expect.is_some() && (!has_content || is_pushed), "expect", "where nothing is fetched"),
        (set.timeout.is_some() && cost == Cost::Quota, "timeout", "on a search"),
        (set.expect.is_some() && cost == Cost::Quota, "expect", "on a search"),
        (set.extract.is_some() && cost == Cost::Quota, "extract", "on a search"),
        (set.timeout.is_some() && is_pushed, "timeout", "on a push watch, which has `grace`"),
    ];
    cases.into_iter().filter(|(applies, ..)| *applies).map(|(_, key, why)| (key, why))
}
