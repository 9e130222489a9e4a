use schemars::JsonSchema;
use serde::Deserialize;

use super::{BuiltInTool, Context, Effect, ToolResult};
use crate::{access, errors::bail, skills};

pub struct Skill;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Its name
    name: String,
}

impl BuiltInTool for Skill {
    const NAME: &str = "skill";
    const EFFECT: Effect = Effect::Reads;
    type Args = Args;

    fn description(&self) -> String {
        "Read a skill.".to_owned()
    }

    async fn run(&self, args: Args, cx: &Context) -> ToolResult {
        let secrets = access::secrets(&cx.app.config(), &cx.origin);
        let mut all = cx.with_files(move |files| Ok(skills::find(files, &secrets))).await?;
        all.push(skills::manual());
        all.sort_by_key(|skill| skill.problem.is_some());
        let Some(skill) =
            all.iter().find(|skill| skill.name.eq_ignore_ascii_case(args.name.trim()))
        else {
            if let Some(page) = skills::manual_page(&args.name) {
                return Ok(page.to_owned().into());
            }
            let names: Vec<&str> = all.iter().map(|skill| skill.name.as_str()).collect();
            bail!("there is no skill `{}`; there are: [{}]", args.name, names.join(", "));
        };
        if let Some(why) = &skill.problem {
            bail!("the skill {} is unavailable: {why}", skill.name);
        }
        if skill.folder.is_empty() {
            return Ok(skill.body.clone().into());
        }
        Ok(format!("Its paths are relative to {}\n\n{}", skill.folder, skill.body).into())
    }
}
