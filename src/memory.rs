//! What is remembered for a workspace: lasting facts, and all that was said in its chats.

mod facts;

use anyhow::Result;
pub use facts::{Facts, PROMPT_CHARS};

use crate::{
    access,
    app::App,
    capacity,
    domain::{Origin, Role},
    sandbox::Workspace,
    store::chat_source,
    text,
};

const FOUND: usize = 8;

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
