//! Lapwing with two tools that use their call's context. One saves a page in the workspace, and the
//! other says whether the page still matches. Run it with `cargo run --example snapshot`.

use std::{error::Error, process::ExitCode};

use lapwing::{Context, Lapwing, Tool};
use schemars::JsonSchema;
use serde::Deserialize;

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

#[derive(Deserialize, JsonSchema)]
struct Snapshot {
    /// The page's address
    url: String,
    /// The file in the workspace
    path: String,
    /// What is kept; default text
    form: Option<Form>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Form {
    /// Decoded to UTF-8
    Text,
    /// As the server sent it
    Bytes,
}

impl Snapshot {
    async fn fetch(&self, context: &Context) -> Outcome<Vec<u8>> {
        let response = context.get(&self.url).await?;
        if response.status() != 200 {
            return Err(format!("the site answered HTTP {}", response.status()).into());
        }
        Ok(match self.form {
            Some(Form::Bytes) => response.bytes().to_vec(),
            Some(Form::Text) | None => response.text().into_bytes(),
        })
    }
}

struct Save;

impl Tool for Save {
    const NAME: &str = "save_page";
    const DESCRIPTION: &str = "Save a copy of a page in the workspace.";
    const FOR_MEMBERS: bool = true;
    type Args = Snapshot;

    async fn run_with(&self, snapshot: Snapshot, context: &Context) -> Outcome<String> {
        context.write_file(&snapshot.path, snapshot.fetch(context).await?).await?;
        let role = if context.is_owner() { "owner" } else { "member" };
        Ok(format!("Saved for {} ({role}) in {}.", context.caller(), context.chat()))
    }
}

struct Compare;

impl Tool for Compare {
    const NAME: &str = "compare_page";
    const DESCRIPTION: &str = "Say whether a page still matches its saved copy.";
    const READS_ONLY: bool = true;
    const FOR_MEMBERS: bool = true;
    type Args = Snapshot;

    async fn run_with(&self, snapshot: Snapshot, context: &Context) -> Outcome<String> {
        let is_same = snapshot.fetch(context).await? == context.read_file(&snapshot.path).await?;
        Ok(if is_same { "It is the same." } else { "It has changed." }.to_owned())
    }
}

fn main() -> ExitCode {
    Lapwing::new().tool(Save).tool(Compare).main()
}
