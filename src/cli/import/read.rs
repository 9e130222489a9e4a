//! Reading another program's file, up to a size.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::text;

const MOST_MEGABYTES: u64 = 64;

pub fn text(file: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    file.take((MOST_MEGABYTES << 20) + 1).read_to_end(&mut bytes).context("cannot read it")?;
    ensure!(
        bytes.len() as u64 <= MOST_MEGABYTES << 20,
        "it is over {MOST_MEGABYTES} MB, which is too large for a file of settings"
    );
    Ok(text::decode(&bytes).to_string())
}

pub fn json(text: &str) -> Result<Value> {
    serde_json::from_str(text).context("it is not valid JSON")
}
