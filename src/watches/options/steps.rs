//! The value of `steps`.

use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Pen, SECRET, Setting};
use crate::{browser::Step, text};

const MOST_STEPS: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Steps(pub Vec<Step>);

// The model reads the comments on these fields.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct WrittenStep {
    /// CSS selector of a field
    fill: Option<String>,
    /// What fill types; a final \n presses Enter
    #[schemars(with = "Option<String>")]
    text: Option<Value>,
    /// CSS selector to click
    click: Option<String>,
    /// Skip this click if there is no such element
    optional: Option<bool>,
    /// CSS selector to wait for
    wait: Option<String>,
}

impl Setting for Steps {
    type Shown = Vec<WrittenStep>;

    /// No error repeats any of `text`, since a password may stand anywhere in it.
    fn parse(text: &str) -> Result<Self> {
        // JSON5 also takes single quotes and bare names. Phones curl the quotes that are typed.
        let json = json5::from_str(text).or_else(|_| json5::from_str(&text::straight(text)));
        let written = match json.ok().context("it is not a list of steps in JSON")? {
            Value::Array(all) => all,
            one => vec![one],
        };
        ensure!(
            (1..=MOST_STEPS).contains(&written.len()),
            "a watch can have from 1 to {MOST_STEPS} steps"
        );
        let read = |(step, number)| read_step(step).map_err(|why| anyhow!("step {number} {why}"));
        written.into_iter().zip(1..).map(read).collect::<Result<_>>().map(Self)
    }

    fn written(&self, pen: &mut dyn Pen) -> Value {
        let write = |(step, number): (&Step, u32)| match step {
            Step::Fill { fill, text } => {
                let typed = text.trim_end_matches('\n');
                let enter = if typed == text { "" } else { "\n" };
                let text = pen.secret(&format!("step {number}"), typed) + enter;
                json!({ "fill": pen.plain(fill), "text": text })
            }
            Step::Click { click, optional: false } => json!({ "click": pen.plain(click) }),
            Step::Click { click, .. } => json!({ "click": pen.plain(click), "optional": true }),
            Step::Wait { wait } => json!({ "wait": pen.plain(wait) }),
        };
        self.0.iter().zip(1..).map(write).collect()
    }
}

fn read_step(step: Value) -> Result<Step> {
    let written = serde_json::from_value(step).ok();
    let WrittenStep { fill, text, click, optional, wait } =
        written.context("can have only fill with text, click or wait, each with a CSS selector; a text that ends in \\n presses Enter")?;
    let given = |it: Option<String>| it.filter(|it| !it.trim().is_empty());
    let text = text.map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
    let optional = optional == Some(true);
    let step = match (given(fill), given(text), given(click), given(wait)) {
        (Some(_), Some(text), ..) if text.trim() == SECRET => {
            bail!("has [secret], which only stands for a text; give the real one")
        }
        (Some(fill), Some(text), None, None) => Step::Fill { fill, text },
        (Some(_), None, None, None) => bail!("needs the `text` to type"),
        (None, None, Some(click), None) => Step::Click { click, optional },
        (None, None, None, Some(wait)) => Step::Wait { wait },
        _ => bail!("must do one thing: fill with text, click or wait"),
    };
    ensure!(step.is_optional() == optional, "cannot be optional, since only a click can");
    let selector = step.selector();
    let is_css = selector.len() <= 500
        && selector.matches('(').count() <= 12
        && dom_query::Matcher::new(selector).is_ok();
    ensure!(is_css, "does not name a CSS selector");
    Ok(step)
}

impl fmt::Display for Steps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_are_read_as_people_type_them() {
        let clean =
            Steps::parse(r##"[{"fill": "#pin", "text": "1234"}, {"click": "#go"}]"##).unwrap();
        assert_eq!(clean.to_string(), "fill #pin with [secret], click #go");
        for typed in [
            "[{fill: '#pin', text: 1234}, {click: '#go'},]",
            "[{“fill”: “#pin”, “text”: “1234”}, {“click”: “#go”, “wait”: null}]",
        ] {
            assert_eq!(Steps::parse(typed).unwrap(), clean, "{typed}");
        }
    }

    #[test]
    fn a_bad_step_is_named_and_its_text_is_not() {
        for (typed, cause) in [
            ("fill #p hunter2", "not a list"),
            ("[{click: 'a'}, {fill: '#p'}]", "step 2 needs the `text`"),
            ("[{fill: '#p', hunter2: 'x'}]", "step 1 can have only"),
            ("[{fill: '#p', text: 'hunter2', click: 'a'}]", "one thing"),
            ("[{fill: 'hunter2!', text: '#p'}]", "CSS selector"),
            ("[{wait: 'a', optional: true}]", "only a click"),
            ("[{wait: 2000}]", "CSS selector"),
            ("[{fill: '#p', text: '[secret]'}]", "the real one"),
        ] {
            let error = Steps::parse(typed).unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }
}
