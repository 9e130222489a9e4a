//! A watch as people ask for it.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Watch, fit,
    options::{GivenOptions, Written},
    reading,
    sources::Source,
    watch::VERSION,
};
use crate::errors::ensure;

// The model reads the comments on these fields. In an update, what is left out stays as it was.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub struct WatchSpec {
    /// Short label
    pub name: Option<String>,
    /// Only to notify another chat
    pub to: Option<String>,
    /// Role or person to ping in a group
    pub mention: Option<Written<String>>,
    /// When it, or its pause, ends
    pub until: Option<String>,
    /// IANA name, for every and until; default the chat's
    pub timezone: Option<String>,
    /// Any site, page, feed or JSON API; tcp://host:port; ping://host; dns:name?type=MX; disk:/ (% used); or "push" for a webhook or heartbeat
    pub url: Option<String>,
    /// Shell command to watch, only if there is no url. It sees the sandbox, not the host
    pub command: Option<String>,
    /// Web search to watch, in place of url
    pub search: Option<String>,
    /// How often to check, default "5m"
    pub every: Option<String>,
    /// One word: changes (default), down (unreachable), slower, contains (value appears), lacks (value stops appearing), above, below, drops, rises (by value), lowest, available (in stock), new (item in a list), matches (regex), unchanged (for value), called (each webhook call)
    pub when: Option<String>,
    /// The text, number or time for when
    pub value: Option<String>,
    #[serde(flatten)]
    pub options: GivenOptions,
}

impl WatchSpec {
    /// The watch that this asks for, checked as far as that can be done without fetching.
    pub fn resolve(&self, old: Option<&Watch>) -> Result<Watch> {
        let old_source = old.map(|old| &old.source);
        self.resolve_with(self.source(old_source)?, old)
    }

    /// Like [`Self::resolve`], for a spec that says all about the watch. Only the secret address of
    /// the `old` one is kept.
    pub fn resolve_whole(&self, old: Option<&Watch>) -> Result<Watch> {
        let source = self.source(old.map(|old| &old.source).filter(|_| self.url.is_some()))?;
        let mut watch = self.resolve_with(source, None)?;
        if let Some(old) = old.filter(|old| old.reads_like(&watch)) {
            watch.version = old.version;
        }
        Ok(watch)
    }

    /// Whether it points the `old` watch at another host or port.
    pub fn moves(&self, old: &Watch) -> Result<bool> {
        Ok(self.source(Some(&old.source))?.traits().target != old.source.traits().target)
    }

    fn source(&self, old: Option<&Source>) -> Result<Source> {
        Source::parse(self.url.as_deref(), self.command.as_deref(), self.search.as_deref(), old)
    }

    fn resolve_with(&self, source: Source, old: Option<&Watch>) -> Result<Watch> {
        let mut watch = old.cloned().unwrap_or_else(|| Watch::new(source.clone()));
        watch.has_owner_reach &= watch.source == source;
        watch.source = source;
        watch.options.update(&self.options)?;
        watch.rule = watch.rule.updated(self.when.as_deref(), self.value.as_deref())?;
        ensure!(
            (1..=20).contains(&watch.confirm()),
            at "confirm",
            "confirm is a number of checks, from 1 to 20, as in confirm=3"
        );
        reading::validate(&watch.options)?;
        fit::check(&watch, &self.options, self.every.is_some())?;
        let has_moved =
            old.is_some_and(|old| old.source.traits().target != watch.source.traits().target);
        for (key, is_kept) in [
            ("headers", watch.options.headers.is_some() && self.options.headers.is_none()),
            ("steps", watch.options.steps.is_some() && self.options.steps.is_none()),
        ] {
            ensure!(
                !(has_moved && is_kept),
                at key,
                "its `{key}` are secrets for the old host; give them again, or write {key}=none"
            );
        }
        if !old.is_some_and(|old| old.reads_like(&watch)) {
            watch.version = VERSION;
        }
        Ok(watch)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{domain::WatchJson, watches::Rule};

    fn resolve(spec: Value, old: Option<&Watch>) -> Result<Watch> {
        serde_json::from_value::<WatchSpec>(spec)?.resolve(old)
    }

    fn stored(json: &Value) -> Result<Watch> {
        Watch::from_json(&WatchJson(serde_json::value::to_raw_value(json)?))
    }

    #[test]
    fn each_source_has_its_own_default_rule() {
        for (url, rule) in [("a.org", Rule::Changes), ("tcp://a.org:22", Rule::Down)] {
            assert_eq!(resolve(json!({ "url": url }), None).unwrap().rule, rule);
        }
    }

    #[test]
    fn an_update_keeps_what_it_leaves_out_and_none_clears_a_key() {
        let first =
            json!({ "url": "a.org", "select": "p", "ignore": "x", "when": "below", "value": "40" });
        let old = resolve(first, None).unwrap();
        let new = resolve(json!({ "value": "1.299,00", "ignore": "none" }), Some(&old)).unwrap();
        assert_eq!(new.rule, Rule::Below(1299.0));
        assert_eq!(new.options.listed(), [("select", "p".to_owned())]);
        assert!(!new.reads_like(&old));
        assert!(resolve(json!({ "urgent": true }), Some(&old)).unwrap().reads_like(&old));
    }

    #[test]
    fn a_watch_that_is_written_out_reads_back_as_it_is() {
        let rules = [
            ("slower", "1500ms"),
            ("slower", "2m"),
            ("unchanged", "40d"),
            ("above", "1,234.567"),
            ("below", "-0.125"),
            ("below", "1.299,00"),
            ("drops", "2.5%"),
            ("rises", "any"),
            ("new", "with with a view"),
            ("new", "with any"),
            ("contains", "none"),
            ("matches", r"/v\d+/i"),
        ];
        let steps = json!([{ "fill": "#p", "text": "a b\n" }, { "click": "a", "optional": true }]);
        let others = [
            json!({ "url": "https://me:p%40ss@a.org/x?y=1", "headers": { "X-Key": "k" }, "body": "a=1" }),
            json!({ "url": "a.org", "steps": steps, "tags": "a b,c", "timeout": 0.5 }),
            json!({ "url": "a.org", "when": "down", "status": "2xx,401", "repeat": "45d" }),
            json!({ "url": "dns://[::1]:5353/a.org?type=MX" }),
            json!({ "url": "ping://[::1]", "urgent": false, "confirm": 4 }),
            json!({ "url": "disk:/srv" }),
            json!({ "search": "grey herons" }),
            json!({ "command": "df -h", "host": true }),
        ];
        let of_rules =
            rules.map(|(when, value)| json!({ "url": "a.org", "when": when, "value": value }));
        for spec in of_rules.into_iter().chain(others) {
            let watch = resolve(spec, None).unwrap();
            let written = Value::from_iter(watch.written(&mut crate::watches::Verbatim));
            assert_eq!(resolve(written, None).unwrap(), watch);
        }
    }

    #[test]
    fn a_new_address_loses_the_owners_reach() {
        let mut old = resolve(json!({ "url": "a.org" }), None).unwrap();
        old.has_owner_reach = true;
        assert!(resolve(json!({ "select": "p" }), Some(&old)).unwrap().has_owner_reach);
        assert!(!resolve(json!({ "url": "b.org" }), Some(&old)).unwrap().has_owner_reach);
    }

    #[test]
    fn what_could_never_work_is_refused() {
        for (spec, cause) in [
            (json!({}), "say what to watch"),
            (json!({ "url": "a.org", "command": "true" }), "only one of"),
            (json!({ "url": "a.org", "when": "sideways" }), "not a rule"),
            (json!({ "url": "a.org", "value": "4" }), "`4` has no effect"),
            (json!({ "url": "a.org", "when": "down", "value": "ok" }), "`ok` has no effect"),
            (json!({ "url": "a.org", "when": "belwo", "value": "4" }), "did you mean below"),
            (json!({ "url": "a.org", "when": "below", "value": "1e999" }), "not one plain number"),
            (json!({ "url": "a.org", "when": "below", "value": "4 or 5" }), "`4 or 5`"),
            (json!({ "url": "a.org", "when": "down", "ignore": "x" }), "`ignore` has no effect"),
            (json!({ "url": "tcp://a.org:22", "select": "p" }), "`select` has no effect"),
            (json!({ "url": "a.org", "host": true }), "`host` has no effect"),
            (json!({ "url": "push", "every": "1h" }), "`every` has no effect"),
            (json!({ "url": "ping://a.org", "status": "200" }), "`status` has no effect"),
            (json!({ "url": "ping://a.org", "expect": "ok" }), "`expect` has no effect"),
            (json!({ "url": "ping://a.org:22" }), "tcp://"),
            (json!({ "url": "dns:a.org", "select": "p" }), "`select` has no effect"),
            (json!({ "url": "dns:a.org?type=XX" }), "`XX` is not one of"),
            (json!({ "url": "dns://a.org" }), "dns://SERVER/NAME"),
            (json!({ "url": "disk:/", "value": "850" }), "never above 850"),
            (json!({ "url": "disk:home" }), "disk:/"),
            (json!({ "url": "a.org", "method": "PSOT" }), "method=POST"),
            (json!({ "url": "a.org", "method": "head" }), "gets none to read"),
            (json!({ "url": "a.org", "body": "{“a”: 1}" }), "curly quotes"),
            (json!({ "url": "tcp://a.org:22", "render": true }), "`render` has no effect"),
            (json!({ "url": "a.org", "screenshot": true, "render": false }), "does not go with"),
            (json!({ "url": "a.org", "render": true, "body": "a=1" }), "does not go with"),
            (json!({ "url": "a.org", "timeout": 5000 }), "timeout=10s"),
            (json!({ "url": "a.org", "when": "drops", "value": "below 40" }), "when drops 10%"),
            (json!({ "url": "a.org", "when": "drops", "value": "120%" }), "cannot drop by"),
            (json!({ "url": "a.org", "when": "lowest", "value": "4" }), "`4` has no effect"),
            (json!({ "url": "a.org", "when": "matches", "value": "(" }), "not a valid regex"),
            (json!({ "url": "a.org", "when": "unchanged", "value": "2" }), "when unchanged 2d"),
            (json!({ "url": "a.org", "when": "called" }), "only a push watch"),
            (json!({ "url": "a.org", "when": "new", "confirm": 2 }), "`confirm` has no effect"),
            (json!({ "url": "push", "when": "unchanged", "value": "1h" }), "when down"),
            (json!({ "search": "herons", "when": "below", "value": "4" }), "use when new"),
            (json!({ "url": "a.org", "confirm": 0 }), "from 1 to 20"),
            (json!({ "url": "tcp://a.org:22", "when": "changes" }), "has no content"),
            (json!({ "url": "push", "when": "slower", "value": "2s" }), "no request to time"),
        ] {
            let error = resolve(spec, None).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_stored_watch_needs_only_its_source_and_no_newer_version() {
        let mut json = json!({ "source": { "url": "https://a.org/" } });
        let new = resolve(json!({ "url": "a.org" }), None).unwrap();
        assert_eq!(stored(&json).unwrap(), Watch { version: 1, ..new });
        json["version"] = (VERSION + 1).into();
        assert!(stored(&json).unwrap_err().to_string().contains("newer Lapwing"));
    }
}
