//! The body of a page, decompressed, within its share of memory.

use std::{io::Read, time::Duration};

use anyhow::{Context, anyhow};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use reqwest::{Response, header::CONTENT_ENCODING};
use tokio::time::{Instant, timeout_at};

use super::{FetchError, cause, check_size};
use crate::{capacity::Lease, errors::bail};

/// `deflate` is not offered, since servers disagree about what it means.
pub const ENCODINGS: &str = "gzip, br";
/// Other tasks get their turn each time that this much has been decompressed.
const STEP: usize = 64 << 10;
/// A server may well hang up on a reader that has paused for this long.
const LONG_PAUSE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub struct Deadline {
    began: Instant,
    length: Duration,
}

impl Deadline {
    pub fn after(length: Duration) -> Self {
        Self { began: Instant::now(), length }
    }

    /// `paused` is the time for which we ourselves did not read.
    pub async fn bound<T>(
        self,
        paused: Duration,
        work: impl Future<Output = T>,
    ) -> anyhow::Result<T> {
        let done = timeout_at(self.began + self.length + paused, work).await;
        done.map_err(|_| anyhow!("no complete answer within {} s", self.length.as_secs_f64()))
    }
}

/// reqwest decodes Brotli. Its own gzip stops after the first of several members, so that is done
/// here.
pub async fn read(
    response: Response,
    limit: usize,
    deadline: Deadline,
    lease: &mut Lease,
) -> Result<Vec<u8>, FetchError> {
    let encoding =
        response.headers().get(CONTENT_ENCODING).map(|it| it.as_bytes().to_ascii_lowercase());
    let sent = receive(response, limit, deadline, lease).await?;
    let mut decoder: Box<dyn Read + Send> = match encoding.as_deref() {
        _ if sent.is_empty() => return Ok(sent),
        Some(b"gzip" | b"x-gzip") => Box::new(MultiGzDecoder::new(&sent[..])),
        Some(b"deflate") => Box::new(ZlibDecoder::new(&sent[..])),
        Some(b"zstd" | b"compress") => {
            bail!("it is compressed in a way that was not asked for")
        }
        _ => return Ok(sent),
    };
    let mut body = Vec::new();
    loop {
        let more = decoder.by_ref().take(STEP as u64).read_to_end(&mut body);
        let more = more.context("its compression is damaged")?;
        check_size(body.len(), limit)?;
        lease.grow(more).await?;
        if more < STEP {
            return Ok(body);
        }
        tokio::task::yield_now().await;
    }
}

async fn receive(
    mut response: Response,
    limit: usize,
    deadline: Deadline,
    lease: &mut Lease,
) -> Result<Vec<u8>, FetchError> {
    // A connection's own buffer grows as it is read, so one that has to wait does so before that.
    let announced =
        response.content_length().map_or(0, |length| length.min(u32::MAX.into()) as usize);
    check_size(announced, limit)?;
    lease.grow(announced).await?;
    let mut body = Vec::with_capacity(announced);
    loop {
        let chunk = match deadline.bound(lease.waited(), response.chunk()).await? {
            Ok(Some(chunk)) => chunk,
            Ok(None) => return Ok(body),
            Err(_) if lease.waited() > LONG_PAUSE => {
                let why = "the site hung up while other large downloads used the memory for it";
                return Err(FetchError::Local(why.to_owned()));
            }
            Err(error) => bail!(cause(&error)),
        };
        let size = body.len() + chunk.len();
        check_size(size, limit)?;
        lease.grow(size.saturating_sub(lease.size())).await?;
        body.extend_from_slice(&chunk);
    }
}
