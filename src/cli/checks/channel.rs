//! Trying out a bot's token.

use super::{Finding, Grade};
use crate::{
    channels,
    channels::{ChannelError, SendError},
    config::Config,
    domain::Platform,
};

pub async fn channel(config: &Config, platform: Platform) -> Finding {
    let part = platform.key();
    let bot = match channels::identify(config, platform).await {
        None => return Finding::new(Grade::Off, part, "no token"),
        Some(Err(ChannelError::Platform(SendError::BadToken(why)))) => {
            return Finding::new(Grade::Failure, part, why);
        }
        Some(Err(ChannelError::Other(error))) => return Finding::of(part, Err(error)),
        Some(Err(error)) => {
            return Finding::new(
                Grade::Failure,
                part,
                format!("{error}; check the network, or set `proxy`"),
            );
        }
        Some(Ok(bot)) => bot,
    };
    let (mut grade, more) = match (platform, bot.reads_everything) {
        (_, true) | (Platform::Terminal, _) => (Grade::Fine, ""),
        (Platform::Telegram, false) => (
            Grade::Warning,
            " Privacy mode hides mentions in groups: send @BotFather /setprivacy, choose Disable, and add the bot to them again.",
        ),
        (Platform::Discord, false) => (
            Grade::Failure,
            " The Message Content intent is off: switch it on under Privileged Gateway Intents on the Bot page of the Developer Portal.",
        ),
    };
    let mut more = more.to_owned();
    if bot.diverts_interactions {
        more += " Slash commands and buttons go to another program: clear the Interactions Endpoint URL (interactions_endpoint_url) on the General Information page of the Developer Portal.";
        if grade == Grade::Fine {
            grade = Grade::Warning;
        }
    }
    if let Some(folder) = config.channel(platform).and_then(|it| it.files_dir.as_ref())
        && let Err(error) = std::fs::read_dir(&folder.0)
    {
        more += &format!(
            " No attachment can arrive, since files_dir cannot be read ({error}): set it to the Bot API server's --dir."
        );
        grade = Grade::Failure;
    }
    let how = if platform == Platform::Discord { "invite it with" } else { "write to it at" };
    Finding::new(
        grade,
        part,
        format!("{}; {how} {} .{more}", bot.name, bot.link).trim_end_matches(" .").to_owned(),
    )
}
