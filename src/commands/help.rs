//! `/help` and `/start`.

use anyhow::{Result, bail};

use super::{Answer, COMMANDS, Command, Invocation};
use crate::{access, app::App, text};

/// A heading lists the words that name a topic, and the lines below it are its help.
const TOPICS: &str = include_str!("help.txt");

fn topics() -> impl Iterator<Item = (Vec<&'static str>, &'static str)> {
    let topics = TOPICS.split("## ").filter_map(|topic| topic.split_once('\n'));
    topics.map(|(names, help)| (names.split(' ').collect(), help.trim()))
}

fn introduction(app: &App) -> &'static str {
    if app.config().models.is_empty() {
        crate::model::HOW_TO_ADD_ONE
    } else {
        "I am Lapwing. Ask me anything, or have me keep watch and write when there is news."
    }
}

pub async fn start(call: &Invocation<'_>) -> Result<Answer> {
    let mut tx = call.app.store.write().await?;
    let news = access::accept_invitation(&mut tx, &call.origin, call.rest).await?;
    let text = format!(
        "{}{}\n\nTry:\n/remind in 20m take the bread out\n/watch example.org when down\n\n/help \
         lists the commands.",
        news.map(|news| format!("{news}\n\n")).unwrap_or_default(),
        introduction(call.app)
    );
    Ok(Answer::new(tx, text))
}

pub async fn help(call: &Invocation<'_>) -> Result<Answer> {
    if call.rest.is_empty() {
        return call.says(overview(call)).await;
    }
    let asked = call.rest.to_lowercase();
    let mut words = asked.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let about = |word: &str| {
        let forms = [word, word.strip_suffix('s').unwrap_or(word)];
        topics().find(|(names, _)| forms.iter().any(|form| names.contains(form)))
    };
    if let Some((_, help)) = words.find_map(about) {
        return call.says(help).await;
    }
    let asked = text::one_line(&asked, 60);
    match text::nearest(&asked, topics().flat_map(|(names, _)| names)) {
        Some(meant) => bail!("there is no help on `{asked}`; did you mean /help {meant}?"),
        None => {
            let names: Vec<&str> = topics().map(|(names, _)| names[0]).collect();
            bail!("there is no help on `{asked}`; the topics are {}", names.join(", "))
        }
    }
}

fn overview(call: &Invocation<'_>) -> String {
    let listed = COMMANDS.iter().filter(|it| !["start", "help"].contains(&it.name));
    let listed = listed.filter(|it| call.origin.is_owner() || !it.is_owners);
    let line = |command: &Command| format!("\n/{} – {}", command.name, command.about);
    format!(
        "{}\n{}\n\nFor examples, name a command, as in /help watch",
        introduction(call.app),
        listed.map(line).collect::<String>()
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{commands::clauses, skills, time, watches::WatchSpec};

    #[test]
    fn every_command_has_help_and_is_on_the_manuals_first_page() {
        for Command { name, .. } in COMMANDS {
            let help = topics().find(|(names, _)| names.contains(name));
            assert!(help.is_some_and(|(_, help)| help.contains(&format!("/{name}"))), "{name}");
            assert!(skills::manual().body.contains(&format!("`/{name}")), "{name}");
        }
    }

    #[test]
    fn the_examples_can_be_typed_as_they_stand() {
        let examples = |command| TOPICS.lines().filter_map(move |line| line.strip_prefix(command));
        assert!(examples("/watch ").count() > 5 && examples("/remind ").count() > 3);
        for example in examples("/remind ") {
            time::parse_reminder(example, time::now(), time::Zone::UTC).expect(example);
        }
        for example in examples("/watch ") {
            let spec: WatchSpec = clauses::new_watch(example).expect(example);
            spec.resolve(None).expect(example);
        }
    }
}
