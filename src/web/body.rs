//! The body of a page, decompressed.

use std::io::Read;

use anyhow::{Context, Result, bail};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use reqwest::{Response, header::CONTENT_ENCODING};

use super::{check_size, read_body};

/// `deflate` is not offered, since servers disagree about what it means.
pub const ENCODINGS: &str = "gzip, br";

/// reqwest decodes Brotli. Its own gzip stops after the first of several members, so that is done
/// here.
pub async fn read(response: Response, limit: usize) -> Result<Vec<u8>> {
    let encoding =
        response.headers().get(CONTENT_ENCODING).map(|it| it.as_bytes().to_ascii_lowercase());
    let sent = read_body(response, limit).await?;
    let decoder: Box<dyn Read> = match encoding.as_deref() {
        _ if sent.is_empty() => return Ok(sent),
        Some(b"gzip" | b"x-gzip") => Box::new(MultiGzDecoder::new(&sent[..])),
        Some(b"deflate") => Box::new(ZlibDecoder::new(&sent[..])),
        Some(b"zstd" | b"compress") => {
            bail!("it is compressed in a way that was not asked for")
        }
        _ => return Ok(sent),
    };
    let mut body = Vec::new();
    decoder.take(limit as u64 + 1).read_to_end(&mut body).context("its compression is damaged")?;
    check_size(body.len(), limit)?;
    Ok(body)
}
