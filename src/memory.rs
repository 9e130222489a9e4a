//! What is remembered for a workspace: facts in `MEMORY.md`, and all that was said in its chats.

use anyhow::{Result, bail, ensure};

use crate::{
    access,
    app::App,
    capacity,
    domain::{Origin, Role},
    sandbox::Workspace,
    store::chat_source,
    text,
};

const FILE: &str = "MEMORY.md";
const LARGEST: u64 = 1 << 20;
/// The prompt has the start and the end of a longer file.
pub const PROMPT_CHARS: usize = 8000;
const LONGEST_FACT: usize = 1000;
const FOUND: usize = 8;

pub struct Facts<'a>(pub &'a Workspace);

impl Facts<'_> {
    pub fn read(&self) -> Result<String> {
        if self.0.has(FILE) {
            Ok(text::decode(&self.0.read(FILE, LARGEST)?))
        } else {
            Ok(String::new())
        }
    }

    /// Saving a fact twice keeps it once, so a call that a crash cut short can be made again.
    pub fn save(&self, fact: &str) -> Result<String> {
        let fact = text::one_line(fact, LONGEST_FACT + 1);
        ensure!(!fact.is_empty(), "say what to remember");
        ensure!(
            fact.chars().count() <= LONGEST_FACT,
            "a fact can have {LONGEST_FACT} characters; put more in a file"
        );
        let _alone = self.0.lock()?;
        let mut known = self.read()?;
        if !known.lines().any(|line| bare(line) == bare(&fact)) {
            let end = if known.contains("\r\n") { "\r\n" } else { "\n" };
            let gap = if known.is_empty() || known.ends_with('\n') { "" } else { end };
            known += &format!("{gap}- {fact}{end}");
            ensure!(
                known.len() as u64 <= LARGEST,
                "{FILE} is full at 1 MB, so this was not saved; forget some facts first"
            );
            self.0.write(FILE, known.as_bytes())?;
        }
        if known.trim().chars().nth(PROMPT_CHARS).is_some() {
            return Ok(format!(
                "Saved, but {FILE} is full: the model sees only {PROMPT_CHARS} characters of it, from its \
                 start and its end, and finds the rest only by searching. Forget or shorten some facts."
            ));
        }
        Ok("Saved.".to_owned())
    }

    pub fn forget(&self, words: &str) -> Result<String> {
        let wanted = bare(words);
        ensure!(!wanted.is_empty(), "say what to forget");
        let _alone = self.0.lock()?;
        let known = self.read()?;
        let lines = || known.split_inclusive('\n');
        let mut found: Vec<&str> = lines().filter(|line| bare(line).contains(&wanted)).collect();
        if found.iter().any(|line| bare(line) == wanted) {
            found.retain(|line| bare(line) == wanted);
            found.truncate(1);
        }
        let [fact] = found[..] else {
            ensure!(!found.is_empty(), "no saved fact has those words; search for it first");
            bail!(
                "{} facts have those words; quote the one to forget:\n{}",
                found.len(),
                found.concat()
            );
        };
        self.0.write(
            FILE,
            lines().filter(|line| bare(line) != bare(fact)).collect::<String>().as_bytes(),
        )?;
        Ok(format!("Forgot: {}", fact.trim_start_matches(['-', ' ']).trim_end()))
    }

    /// The facts that share most terms with `query`.
    fn find(&self, query: &str) -> Result<Vec<String>> {
        let terms = text::query_terms(query);
        let known = self.read()?;
        let score = |line: &str| {
            let own = text::index_terms(line);
            let stem = |term: &String| {
                if term.len() > 4 { term.trim_end_matches('s').to_owned() } else { term.clone() }
            };
            terms
                .iter()
                .map(stem)
                .filter(|term| own.split(' ').any(|word| word.starts_with(term)))
                .count()
        };
        let mut scored: Vec<_> =
            known.lines().rev().map(|line| (score(line), line)).filter(|it| it.0 > 0).collect();
        scored.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        Ok(scored.into_iter().take(FOUND).map(|(_, line)| line.to_owned()).collect())
    }
}

fn bare(line: &str) -> String {
    text::one_line(line.trim_start_matches(['-', '*', ' ']), usize::MAX).to_lowercase()
}

/// Makes all that has been said searchable. It is done now and then, and before each search,
/// so that no reply waits for it.
pub async fn index_history(app: &App) -> Result<()> {
    loop {
        let mut tx = app.store.write_without_sync().await?;
        if !tx.index_history().await? || app.shutdown.is_cancelled() {
            return Ok(());
        }
        tx.commit().await?;
    }
}

pub async fn recall(app: &App, origin: &Origin, query: &str) -> Result<String> {
    index_history(app).await?;
    let workspace = access::workspace(app, origin)?;
    let mut found = capacity::off_thread(|| Facts(&workspace).find(query))?;
    let config = app.config();
    let mut db = app.store.read_at_length().await?;
    let mut sources = Vec::new();
    for chat in db.chats().await? {
        let role = match chat.place.direct {
            Some(person) => access::role(&app.config(), &mut db, person, &chat.place, None).await?,
            None => None,
        };
        let id = chat.id;
        let person = origin.person;
        let theirs = Origin { chat, person, role: role.unwrap_or(Role::Member), own_zone: None };
        sources.extend(
            (Workspace::name_for(&config, &theirs) == workspace.name()).then(|| chat_source(id)),
        );
    }
    let terms = text::query_terms(query);
    for said in db.search(&sources, query, FOUND as i64).await? {
        found.push(said.label + &excerpt(&said.text, &terms));
    }
    Ok(if found.is_empty() {
        "Nothing was found. Try other words.".to_owned()
    } else {
        found.join("\n")
    })
}

/// The stretch of a long text in which most terms stand.
fn excerpt(said: &str, terms: &[String]) -> String {
    const HALF: usize = 350;
    let chars: Vec<char> = said.chars().collect();
    let stretches = (0..chars.len())
        .step_by(HALF)
        .map(|at| String::from_iter(chars.iter().skip(at).take(2 * HALF)));
    let missing = |stretch: &String| {
        let lower = stretch.to_lowercase();
        terms.iter().filter(|term| !lower.contains(*term)).count()
    };
    text::one_line(&stretches.min_by_key(missing).unwrap_or_default(), 2 * HALF)
}
