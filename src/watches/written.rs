//! A stored watch as the keys that would make it again.

use serde_json::Value;

use super::{Pen, RuleName, Watch, fit};

impl Watch {
    /// Its source, rule and options as the keys of a spec, without those that do nothing.
    pub fn written(&self, pen: &mut dyn Pen) -> Vec<(&'static str, Value)> {
        let (key, source) = self.source.written(pen);
        let when = RuleName::from(&self.rule).to_string();
        let mut keys = vec![(key, source.into()), ("when", when.into())];
        keys.extend(self.rule.value().map(|value| ("value", pen.plain(&value).into())));
        keys.extend(self.options.written(pen));
        keys.retain(|(key, _)| fit::idle_keys(self).all(|(idle, _)| idle != *key));
        keys
    }
}
