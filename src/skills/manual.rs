//! The built-in skill `lapwing`: the manual in `docs/`, so that the model does not invent commands.

use super::Skill;

const NAME: &str = "lapwing";

macro_rules! pages {
    ($($name:literal)*) => {
        [$(($name, include_str!(concat!("../../docs/", $name, ".md")))),*]
    };
}

/// The first is the skill's own page.
static PAGES: &[(&str, &str)] = &pages!(
    "commands" "schedules" "watching" "watch-keys" "alerts" "push" "reading" "browser" "background"
    "groups" "telegram" "discord" "models" "tools" "web" "mcp" "operating" "troubleshooting"
    "security" "reliability" "cluster" "jobs-file" "api" "importing" "dashboard" "installing"
);
static CONFIG: &str = include_str!("../../config/example.toml");

pub fn manual() -> Skill {
    let line = |(name, page): &(&str, &str)| {
        let title = page.lines().next().unwrap_or_default().trim_start_matches("# ");
        format!("\n- {NAME}/{name}: {title}")
    };
    let body = format!(
        "People type these commands; you cannot. There are no others.\n\n{}\n# More pages\nRead one \
         as a skill of its name.{}\n- {NAME}/config: Every key of config.toml",
        PAGES[0].1,
        PAGES[1..].iter().map(line).collect::<String>()
    );
    let description = "your own manual and /commands".to_owned();
    Skill { name: NAME.to_owned(), description, body, ..Skill::default() }
}

/// By its name in the list, or as a link in another page has it.
pub fn manual_page(name: &str) -> Option<&'static str> {
    let name = name.trim().to_lowercase();
    let name = name.split('#').next()?.rsplit('/').next()?.trim_end_matches(".md");
    let config = ["config", "example.toml"].contains(&name).then_some(CONFIG);
    PAGES.iter().find(|(own, _)| *own == name).map(|(_, page)| *page).or(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_page_fits_in_one_result() {
        let first = manual().body;
        let pages = PAGES.iter().map(|(_, page)| *page).chain([CONFIG, &first]);
        assert!(pages.map(|page| page.chars().count()).max() < Some(16_000));
    }
}
