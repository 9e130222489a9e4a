use anyhow::Context as _;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{BuiltInTool, Context, Effect, Output, ToolResult};
use crate::{
    errors::ensure,
    sandbox::{self, Picture},
    web,
};

const LARGEST: u64 = 25 << 20;

pub struct ReadImage;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// A workspace path or a URL
    path: String,
}

impl BuiltInTool for ReadImage {
    const NAME: &str = "read_image";
    const EFFECT: Effect = Effect::Reads;
    const GROUP: Option<&str> = Some("files");
    type Args = Args;

    fn description(&self) -> String {
        "Look at a picture.".to_owned()
    }

    async fn run(&self, args: Args, cx: &Context) -> ToolResult {
        let path = args.path.clone();
        let (file, _lease) = if path.contains("://") {
            let page = cx.fetch(&web::parse_url(&path)?, |_| ()).await?;
            ensure!(page.status.is_success(), "{path} answered HTTP {}", page.status);
            (page.body, page.lease)
        } else {
            (cx.with_files(move |files| files.read(&path, LARGEST)).await?, None)
        };
        let image = sandbox::isolated(&Picture, &file, cx.workload())
            .await
            .with_context(|| format!("cannot show {}", args.path))?;
        Ok(Output::Pictures(format!("The picture {}:", args.path), vec![image]))
    }
}
