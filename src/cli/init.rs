//! `lapwing init`. With a terminal it asks for whatever the flags leave out; without one it takes
//! the flags and the environment as they are.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, bail, ensure};
use dialoguer::{Confirm, Input, Password, Select};

use super::{
    checks::{self, Finding, Grade},
    print,
};
use crate::{
    access, channels,
    config::{Config, Draft, Home, Provider},
    domain::{Person, Platform},
    model,
    store::Store,
    text::random_code,
    time,
    tools::Toolbox,
};

const OTHER_SERVER: &str = "another server with OpenAI's API";

#[derive(clap::Args)]
pub struct Args {
    /// openai, anthropic, openrouter, deepseek, gemini, groq, mistral or ollama
    #[arg(long)]
    provider: Option<String>,
    /// The model's name
    #[arg(long)]
    model: Option<String>,
    /// A server with OpenAI's API, such as http://localhost:8080/v1
    #[arg(long)]
    base_url: Option<String>,
    /// Default: the provider's usual variable
    #[arg(long)]
    api_key: Option<String>,
    /// Default: TELEGRAM_BOT_TOKEN
    #[arg(long)]
    telegram_token: Option<String>,
    /// A Bot API server of your own; its attachments also need telegram.files_dir in the config
    #[arg(long)]
    telegram_api_url: Option<String>,
    /// Default: DISCORD_BOT_TOKEN
    #[arg(long)]
    discord_token: Option<String>,
    /// An owner, as telegram:ID or discord:ID, in place of a pairing code
    #[arg(long)]
    owner: Option<Person>,
    /// An IANA name; default the machine's
    #[arg(long)]
    timezone: Option<String>,
    /// A Brave Search key, which needs a card; default BRAVE_API_KEY
    #[arg(long)]
    search_key: Option<String>,
    /// Search with this SearXNG instance, which needs no key, in place of Brave
    #[arg(long, conflicts_with = "search_key")]
    searxng_url: Option<String>,
    /// The model that transcribes voice notes, such as gpt-transcribe
    #[arg(long)]
    voice_model: Option<String>,
    #[arg(long)]
    proxy: Option<String>,
    /// Ask nothing
    #[arg(short, long)]
    yes: bool,
    /// Replace an existing config, which is kept as config.toml.old
    #[arg(long)]
    force: bool,
    /// Do not try the answers out
    #[arg(long)]
    no_check: bool,
}

#[derive(Clone, Copy)]
enum Step {
    Model,
    Bot(Platform),
    Search,
    Voice,
}

struct Setup<'a> {
    tools: &'a Toolbox,
    args: Args,
    draft: Draft,
    asks: bool,
}

pub async fn run(home: &Home, tools: &Toolbox, args: Args) -> Result<()> {
    let path = home.config();
    let asks = !args.yes && io::stdin().is_terminal();
    if path.exists() && !args.force {
        let agreed = asks
            && Confirm::new()
                .with_prompt(format!("Replace {}?", path.display()))
                .default(false)
                .interact()?;
        ensure!(
            agreed,
            "{} exists and has not been touched; edit it, or add --force",
            path.display()
        );
    }
    let mut setup = Setup { tools, args, draft: Draft::new(home, "")?, asks };
    setup.draft.set(&["timezone"], "UTC");
    if let Some(proxy) = setup.args.proxy.clone() {
        setup.set_proxy(&proxy);
    }
    for step in [Step::Model, Step::Bot(Platform::Telegram), Step::Bot(Platform::Discord)] {
        setup.settle(step).await?;
    }
    setup.zone(home)?;
    if setup.asks
        && !Confirm::new()
            .with_prompt("Set up web search, voice notes or a proxy?")
            .default(false)
            .interact()?
    {
        setup.asks = false;
    }
    for step in [Step::Search, Step::Voice] {
        setup.settle(step).await?;
    }
    if !setup.draft.has(&["proxy"]) {
        setup.ask_for_proxy()?;
    }
    setup.finish(home).await
}

impl Setup<'_> {
    /// The flag, or else what is typed, or else `usual`. Nothing at all is `None`.
    fn answer(
        &self,
        flag: Option<String>,
        prompt: &str,
        usual: Option<&str>,
    ) -> Result<Option<String>> {
        let given = match flag {
            None if self.asks => {
                let input = Input::<String>::new().with_prompt(prompt).allow_empty(true);
                Some(
                    usual
                        .into_iter()
                        .fold(input, |input, usual| input.default(usual.to_owned()))
                        .interact_text()?,
                )
            }
            flag => flag.or(usual.map(str::to_owned)),
        };
        Ok(given.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
    }

    /// Returns whether there is one.
    fn secret(
        &mut self,
        flag: Option<String>,
        prompt: &str,
        path: &[&str],
        variable: &str,
    ) -> Result<bool> {
        let known = self.draft.env.get(variable).map(str::to_owned);
        let typed = match flag {
            None if self.asks => {
                let hint = if known.is_some() {
                    format!("Enter keeps {variable}")
                } else {
                    "Enter for none".to_owned()
                };
                Some(
                    Password::new()
                        .with_prompt(format!("{prompt} ({hint})"))
                        .allow_empty_password(true)
                        .interact()?,
                )
            }
            flag => flag,
        };
        let value = typed.filter(|text| !text.trim().is_empty()).or(known);
        Ok(value.map(|value| self.draft.set_secret(path, variable, &value)).is_some())
    }

    fn set_proxy(&mut self, proxy: &str) {
        if proxy.contains('@') {
            self.draft.set_secret(&["proxy"], "LAPWING_PROXY", proxy)
        } else {
            self.draft.set(&["proxy"], proxy)
        }
    }

    fn ask_for_proxy(&mut self) -> Result<()> {
        while let Some(proxy) =
            self.answer(None, "Proxy, such as socks5://127.0.0.1:7890 (Enter for none)", None)?
        {
            match proxy.parse::<crate::config::Proxy>() {
                Ok(_) => {
                    self.set_proxy(&proxy);
                    break;
                }
                Err(error) => print(&error.to_string()),
            }
        }
        Ok(())
    }

    /// Asks, checks, and asks again until the answer works or is kept anyway.
    async fn settle(&mut self, step: Step) -> Result<()> {
        loop {
            let before = self.draft.clone();
            if !self.ask(step).await? {
                self.draft = before;
                return Ok(());
            }
            let finding = self.check(step).await;
            print(&finding.to_string());
            if finding.grade != Grade::Failure {
                return Ok(());
            }
            ensure!(self.asks, "nothing was written; fix that, or add --no-check");
            let choices = ["Type it again", "Set a proxy, then type it again", "Keep it anyway"];
            let offered = if self.draft.config().is_ok() { 3 } else { 2 };
            let choice = Select::new().items(choices.iter().take(offered)).default(0).interact()?;
            if choice == 2 {
                return Ok(());
            }
            self.draft = before;
            if choice == 1 {
                self.ask_for_proxy()?;
            }
        }
    }

    async fn check(&self, step: Step) -> Finding {
        match (self.draft.config(), step) {
            (Err(error), _) => Finding::of("config", Err(error)),
            _ if self.args.no_check => Finding::new(Grade::Off, "check", "left out"),
            (Ok(config), Step::Model) => checks::model(&config, self.tools, 0).await,
            (Ok(config), Step::Bot(platform)) => checks::channel(&config, platform).await,
            (Ok(config), Step::Search) => checks::search(&config).await,
            (Ok(config), Step::Voice) => checks::voice(&config).await,
        }
    }

    /// Returns false if it is left out. A flag is used once, so that a wrong one can be corrected.
    async fn ask(&mut self, step: Step) -> Result<bool> {
        match step {
            Step::Model => self.ask_for_model().await,
            Step::Bot(Platform::Telegram) => {
                self.args
                    .telegram_api_url
                    .iter()
                    .for_each(|url| self.draft.set(&["telegram", "api_url"], url));
                let flag = self.args.telegram_token.take();
                self.secret(
                    flag,
                    "Telegram bot token, from @BotFather",
                    &["telegram", "token"],
                    "TELEGRAM_BOT_TOKEN",
                )
            }
            Step::Bot(_) => {
                let flag = self.args.discord_token.take();
                self.secret(
                    flag,
                    "Discord bot token, from the Developer Portal",
                    &["discord", "token"],
                    "DISCORD_BOT_TOKEN",
                )
            }
            Step::Search => self.ask_for_search(),
            Step::Voice => {
                let flag = self.args.voice_model.take();
                let Some(name) = self.answer(
                    flag,
                    "Model for voice notes, such as gpt-transcribe (Enter for none)",
                    None,
                )?
                else {
                    return Ok(false);
                };
                self.draft.set(&["voice", "model"], name);
                if let Some(url) = self.answer(None, "Its server (Enter for the model's)", None)? {
                    self.draft.set(&["voice", "base_url"], url);
                    self.secret(None, "Its key", &["voice", "api_key"], "VOICE_API_KEY")?;
                }
                Ok(true)
            }
        }
    }

    fn ask_for_search(&mut self) -> Result<bool> {
        const PROVIDERS: [&str; 2] = [
            "Brave: needs a card, and bills about $5 for 1,000 searches beyond a monthly credit",
            "SearXNG: free, on an instance of your own",
        ];
        let key = self.args.search_key.take();
        let url = self.args.searxng_url.take();
        let choose =
            || Select::new().with_prompt("Web search").items(PROVIDERS).default(0).interact();
        let is_searxng = url.is_some() || (key.is_none() && self.asks && choose()? == 1);
        if !is_searxng {
            let prompt = "Brave Search key, from brave.com/search/api";
            return self.secret(key, prompt, &["search", "api_key"], "BRAVE_API_KEY");
        }
        let prompt = "Its address, such as http://localhost:8888 (Enter for none)";
        let Some(url) = self.answer(url, prompt, None)? else { return Ok(false) };
        self.draft.set(&["search", "provider"], "searxng");
        self.draft.set(&["search", "api_url"], url);
        Ok(true)
    }

    async fn ask_for_model(&mut self) -> Result<bool> {
        let mut name = self.args.provider.take();
        let mut base_url = self.args.base_url.take();
        let in_env = Provider::all()
            .position(|it| it.key_variable().is_some_and(|key| self.draft.env.get(key).is_some()));
        let mut names: Vec<String> = Provider::all().map(Provider::key).collect();
        if name.is_none() && base_url.is_none() {
            names.extend([OTHER_SERVER, "none for now"].map(str::to_owned));
            let choice = if self.asks {
                Some(
                    Select::new()
                        .with_prompt("Model provider")
                        .items(&names)
                        .default(in_env.unwrap_or(0))
                        .interact()?,
                )
            } else {
                in_env.or(self.args.api_key.as_ref().map(|_| 0))
            };
            match choice.map(|at| names.swap_remove(at)) {
                Some(other) if other == OTHER_SERVER => {
                    base_url = self.answer(None, "Its address", Some("http://localhost:8080/v1"))?
                }
                Some(chosen) if !chosen.contains(' ') => name = Some(chosen),
                _ => return Ok(false),
            }
        }
        let provider = name.as_ref().map(|name| {
            Provider::all()
                .find(|it| it.key() == name.to_lowercase())
                .with_context(|| format!("there is no provider `{name}`; see --help"))
        });
        let provider = provider.transpose()?;
        provider.iter().for_each(|provider| self.draft.set(&["model", "provider"], provider.key()));
        base_url.iter().for_each(|url| self.draft.set(&["model", "base_url"], url));
        // A provider's key in the environment is not offered to some other server.
        let variable = if base_url.is_some() {
            Some("MODEL_API_KEY")
        } else {
            provider.and_then(Provider::key_variable)
        };
        if let Some(variable) = variable {
            let flag = self.args.api_key.take();
            self.secret(flag, "API key", &["model", "api_key"], variable)?;
        }
        let chosen = match self.args.model.take() {
            None => self.choose_model().await?,
            flag => flag,
        };
        chosen.iter().for_each(|name| self.draft.set(&["model", "name"], name));
        Ok(true)
    }

    async fn choose_model(&self) -> Result<Option<String>> {
        const LISTED: usize = 12;
        let usual =
            self.draft.config().ok().and_then(|config| Some(config.models.first()?.name.clone()));
        let mut named = self.draft.clone();
        named.set(&["model", "name"], "any");
        let mut offered = Vec::new();
        if let (Ok(config), false) = (named.config(), self.args.no_check)
            && let Some(endpoint) = config.models.first()
        {
            match model::chat_models(&config, endpoint).await {
                Ok(listed) => offered.extend(listed.into_iter().map(|model| model.name)),
                Err(error) => print(&format!("The server did not list its models: {error:#}")),
            }
        }
        offered.sort_by_key(|name| (Some(name) != usual.as_ref(), name.clone()));
        if !self.asks {
            return Ok(usual
                .filter(|it| offered.is_empty() || offered.contains(it))
                .or(offered.into_iter().next()));
        }
        if !offered.is_empty() {
            let select = Select::new()
                .with_prompt("Model")
                .items(&offered)
                .item("another…")
                .max_length(LISTED);
            if let Some(name) = offered.get(select.default(0).interact()?) {
                return Ok(Some(name.clone()));
            }
        }
        self.answer(None, "Model", usual.as_deref())
    }

    fn zone(&mut self, home: &Home) -> Result<()> {
        let machines = Draft::new(home, "")?.config().map_or("UTC", |config| config.zone().name());
        loop {
            let flag = self.args.timezone.take();
            match self
                .answer(flag, "Time zone", Some(machines))?
                .unwrap_or_default()
                .parse::<time::Zone>()
            {
                Ok(zone) => {
                    self.draft.set(&["timezone"], zone.name());
                    return Ok(());
                }
                Err(error) if self.asks => print(&error.to_string()),
                Err(error) => return Err(error),
            }
        }
    }

    async fn finish(mut self, home: &Home) -> Result<()> {
        let draft = &mut self.draft;
        match self.args.owner {
            Some(owner @ (Person::Telegram(id) | Person::Discord(id))) => {
                draft.set(&[owner.platform().key(), "owners"], toml_edit::Array::from_iter([id]));
            }
            Some(_) => bail!("write --owner as telegram:ID or discord:ID"),
            None => {}
        }
        let token = draft
            .env
            .get("LAPWING_HTTP_TOKEN")
            .map_or_else(|| random_code(32), |it| Ok(it.to_owned()))?;
        draft.set(&["http", "listen"], "127.0.0.1:8787");
        draft.set_secret(&["http", "token"], "LAPWING_HTTP_TOKEN", &token);
        draft.explain("timezone", "Lapwing's settings. Secrets are in .env beside this file; `lapwing doctor` checks both.");
        draft.explain("model", "Add fallback, cheap or choices for further models.");
        draft.explain(
            "telegram",
            "`lapwing pair` lets people in, or list their ids here as owners and members.",
        );
        draft.explain(
            "discord",
            "`lapwing pair` lets people in, or list their ids here as owners and members.",
        );
        draft.explain(
            "search",
            "Brave bills for searches, and SearXNG does not. daily_searches, by default 200, caps both.",
        );
        draft.explain(
            "http",
            "The dashboard, the API and push watches. Set public_url to reach them by a name.",
        );
        let config = draft.config()?;
        if home.config().exists() {
            std::fs::copy(home.config(), home.config().with_added_extension("old"))?;
        }
        draft.save(home)?;
        print(&format!(
            "\nWrote {}.\nStart with `lapwing`, or `lapwing service install` to keep it running.\n\
             The dashboard will be at http://127.0.0.1:8787; its token is LAPWING_HTTP_TOKEN in .env there.",
            home.config().display()
        ));
        if !config.platform_urls().is_empty() && self.args.owner.is_none() {
            let store = Store::open(home, Config::load(home)?.database.as_ref()).await?;
            let code = access::invite_an_owner(&store).await?;
            // A failure has been reported by the token's check, and the code works without a link.
            if !self.args.no_check
                && let Some(Ok(bot)) = channels::identify(&config, Platform::Telegram).await
            {
                print(&format!("\nThen open {}?start={code} and press Start.", bot.link));
            }
            print(&format!(
                "\nWhoever sends your bot this code within a day becomes its owner: {code}"
            ));
        }
        Ok(())
    }
}
