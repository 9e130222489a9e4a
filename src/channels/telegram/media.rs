//! Files to and from Telegram, over connections that allow them the time.

use std::{
    io::Read,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use async_trait::async_trait;
use cap_std::fs::Dir;
use futures_util::TryStreamExt;
use reqwest::StatusCode;
use teloxide::{
    Bot, RequestError,
    requests::Requester,
    types::{ChatId, FileId, InputFile, MessageId},
};
use tokio_util::io::StreamReader;

use super::{Telegram, errors, reply, thread};
use crate::{
    bus::Downloader,
    channels::Envelope,
    domain::{Address, Media},
    store::StoredFile,
    text::Piece,
    web,
};

const DEADLINE: Duration = Duration::from_secs(300);
const LARGEST_PHOTO: u64 = 10 << 20;
const LARGEST_DOWNLOAD: usize = 20 << 20;
/// A server of one's own has no limit, but a file is held in memory on its way to the workspace.
const LARGEST_ON_DISK: usize = 200 << 20;

impl Telegram {
    fn patient_bot(&self) -> Result<Bot, RequestError> {
        let bot = super::connect(&self.app.config(), &self.token, DEADLINE);
        bot.map_err(|error| RequestError::Io(std::io::Error::other(error).into()))
    }

    pub(super) async fn upload(
        &self,
        to: Address,
        name: &str,
        file: &StoredFile,
        how: Envelope<'_>,
    ) -> Result<MessageId, RequestError> {
        let start = file.content().try_next().await;
        let Some(start) = start.map_err(|error| RequestError::Io(error.into()))? else {
            let plain = format!("{name} is empty, and Telegram does not accept an empty file.");
            let markup = html_escape::encode_text(&plain).into_owned();
            return self.post(to, &Piece { markup, plain }, &[], how).await;
        };
        let bot = self.patient_bot()?;
        let chat = ChatId(to.id());
        let input =
            || InputFile::read(StreamReader::new(file.content())).file_name(name.to_owned());
        // As a photo a GIF would be a still. As a document it plays.
        let is_gif = start.starts_with(b"GIF8");
        if Media::by_name(name) == Media::Picture && !is_gif && file.size <= LARGEST_PHOTO {
            let mut request = bot.send_photo(chat, input());
            request.message_thread_id = thread(to);
            request.reply_parameters = reply(how);
            match request.await {
                // Such as for its proportions. It can still go as a document.
                Err(RequestError::Api(_)) => {}
                sent => return Ok(sent?.id),
            }
        }
        let mut request = bot.send_document(chat, input());
        request.message_thread_id = thread(to);
        request.reply_parameters = reply(how);
        Ok(request.await?.id)
    }

    async fn fetch(&self, bot: &Bot, path: &str) -> Result<Vec<u8>> {
        let config = self.app.config();
        let url = config.telegram_url().join(&format!("file/bot{}/{path}", bot.token()));
        let response = bot.client().get(url).send().await;
        let response = response.map_err(|error| anyhow!(web::cause(&error)))?;
        let status = response.status();
        if status.is_success() {
            return web::read_body(response, self.largest_download()).await;
        }
        if Path::new(path).is_absolute() {
            bail!(
                "the Bot API server keeps it on its own disk and answered HTTP {status}; set \
                 telegram.files_dir to the server's folder, {}",
                server_folder(Path::new(path), bot.token()).display()
            );
        }
        if status == StatusCode::NOT_FOUND && config.telegram.api_url.is_some() {
            bail!(
                "the server at telegram.api_url answered HTTP {status}. A Bot API server of your \
                 own serves no files; start it with --local and set telegram.files_dir to its \
                 folder"
            );
        }
        bail!("Telegram answered HTTP {status}; send it again")
    }

    fn largest_download(&self) -> usize {
        let is_on_disk = self.app.config().telegram.files_dir.is_some();
        if is_on_disk { LARGEST_ON_DISK } else { LARGEST_DOWNLOAD }
    }
}

#[async_trait]
impl Downloader for Telegram {
    async fn download(&self, reference: &str) -> Result<Vec<u8>> {
        let bot = self.patient_bot()?;
        let file = bot
            .get_file(FileId(reference.to_owned()))
            .await
            .map_err(|error| errors::sort(&error))?;
        let path = PathBuf::from(&file.path);
        let folder = self.app.config().telegram.files_dir.as_ref().map(|it| it.0.clone());
        let Some(folder) = folder.filter(|_| path.is_absolute()) else {
            return self.fetch(&bot, &file.path).await;
        };
        let below = path.strip_prefix(&folder).map(Path::to_owned).map_err(|_| {
            anyhow!(
                "the Bot API server keeps it in {}, which is outside telegram.files_dir ({}); \
                 name that folder there",
                server_folder(&path, bot.token()).display(),
                folder.display()
            )
        })?;
        let failure = format!("cannot read it from telegram.files_dir ({})", folder.display());
        let read = tokio::task::spawn_blocking(move || read_below(&folder, &below));
        let read = tokio::time::timeout(DEADLINE, read).await;
        read.context("the disk did not answer in time")??.context(failure)
    }

    fn most_bytes(&self) -> u64 {
        self.largest_download() as u64
    }
}

/// Neither `..` nor a link in `path` can lead out of `folder`.
fn read_below(folder: &Path, path: &Path) -> Result<Vec<u8>> {
    let folder = Dir::open_ambient_dir(folder, cap_std::ambient_authority())?;
    ensure!(folder.metadata(path)?.is_file(), "it is not a regular file");
    let mut content = Vec::new();
    folder.open(path)?.take(LARGEST_ON_DISK as u64 + 1).read_to_end(&mut content)?;
    ensure!(content.len() <= LARGEST_ON_DISK, "it is larger than {} MB", LARGEST_ON_DISK >> 20);
    Ok(content)
}

/// The server names each bot's folder after its token, so only what comes before may be shown.
fn server_folder(file: &Path, token: &str) -> PathBuf {
    let secret = token.rsplit(':').next().unwrap_or(token);
    let folders = file.parent().unwrap_or(file).iter();
    folders.take_while(|name| !name.to_string_lossy().contains(secret)).collect()
}
