//! `${NAME}` in a file's texts. `$${` stands for `${` itself.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use anyhow::{Result, ensure};
use regex::Regex;

use crate::{config::redact, domain::JobId, text, watches::Pen};

/// An even run of `$` before `{` is half as many. An odd one ends in a variable.
static OPENING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\$+)\{(?:([A-Za-z_][A-Za-z0-9_]*)\})?").expect("a valid regex"));

/// What a variable gives is not read again.
pub fn expand(template: &str, mut value_of: impl FnMut(&str) -> Result<String>) -> Result<String> {
    let mut expanded = String::new();
    let mut done = 0;
    for found in OPENING.captures_iter(template) {
        let (whole, signs) = (found.get_match(), found[1].len());
        expanded += template.get(done..whole.start()).unwrap_or_default();
        expanded += &"$".repeat(signs / 2);
        done = whole.start() + signs;
        if signs % 2 == 1 {
            let name = found.get(2);
            ensure!(name.is_some(), "`${{` starts no ${{NAME}}; to keep it as it is, write `$${{`");
            expanded += &value_of(&found[2])?;
            done = whole.end();
        }
    }
    Ok(expanded + template.get(done..).unwrap_or_default())
}

/// The variables that a file's text reads.
pub fn names_in(text: &str) -> BTreeSet<String> {
    let variables = OPENING.captures_iter(text).filter(|found| found[1].len() % 2 == 1);
    variables.filter_map(|found| Some(found.get(2)?.as_str().to_owned())).collect()
}

fn escape(text: &str) -> String {
    OPENING.replace_all(text, "$1$0").into_owned()
}

/// Writes a job's texts so that a file gives them back, and none of its secrets.
pub struct Exporting<'a> {
    job: JobId,
    /// Digests of texts that came from variables, each with the way that its file wrote it.
    templates: &'a [(u64, String)],
    /// The variables that it has named, with their values.
    pub variables: BTreeMap<String, String>,
}

impl<'a> Exporting<'a> {
    pub fn new(job: JobId, templates: &'a [(u64, String)]) -> Self {
        Self { job, templates, variables: BTreeMap::new() }
    }
}

impl Pen for Exporting<'_> {
    fn plain(&mut self, text: &str) -> String {
        match self.recall(text) {
            Some(template) => template,
            None if redact(text) == text => escape(text),
            None => self.secret("text", text),
        }
    }

    fn secret(&mut self, what: &str, text: &str) -> String {
        if let Some(template) = self.recall(text) {
            return template;
        }
        let what = what.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let mut name = format!("JOB_{}_{what}", self.job);
        while self.variables.contains_key(&name) {
            name.push('_');
        }
        self.variables.insert(name.clone(), text.to_owned());
        format!("${{{name}}}")
    }

    fn likely_secret(&mut self, what: &str, text: &str) -> String {
        self.secret(what, text)
    }

    fn recall(&self, text: &str) -> Option<String> {
        let is_its = |(digest, _): &&(u64, String)| *digest == text::digest(text.trim());
        self.templates.iter().find(is_its).map(|(_, template)| template.clone())
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_value_is_not_read_again() {
        let expanded = expand("$${A} ${A} $$${A} $5", |_| Ok("${B}".to_owned()));
        assert_eq!(expanded.unwrap(), "${A} ${B} $${B} $5");
        assert!(expand("${a b}", |_| Ok(String::new())).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn an_escaped_text_reads_no_variable(text in "[${}Aé ]{0,12}") {
            let again = expand(&escape(&text), |name| anyhow::bail!("it read {name}"));
            prop_assert_eq!(again.unwrap(), text);
        }
    }
}
