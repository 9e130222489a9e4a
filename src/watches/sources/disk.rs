//! How full one of the host's disks is. A command cannot tell, since its sandbox has other disks.

use std::{
    fmt,
    path::Path,
    str::FromStr,
    sync::LazyLock,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Answer, Kind, NoAnswer, Request, Traits};
use crate::{crash, sync::KeyedSemaphore, watches::rule::Rule};

const DEADLINE: Duration = Duration::from_secs(10);

/// A network disk that hangs keeps the thread that asked it, so each is asked by one at a time.
static ASKING: LazyLock<KeyedSemaphore<String>> = LazyLock::new(|| KeyedSemaphore::new(1));

/// Any path on the disk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Disk(String);

impl FromStr for Disk {
    type Err = anyhow::Error;

    fn from_str(path: &str) -> Result<Self> {
        ensure!(path.starts_with('/'), "a disk needs a whole path, as in disk:/ or disk:/mnt/data");
        ensure!(
            !path.starts_with("/dev/") || path.starts_with("/dev/shm"),
            "`{path}` is a device; give the folder where it is mounted, as in disk:/mnt/data"
        );
        Ok(Self(format!("/{}", path.trim_matches('/'))))
    }
}

impl fmt::Display for Disk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "disk:{}", self.0)
    }
}

#[async_trait]
impl Kind for Disk {
    fn traits(&self) -> Traits<'_> {
        Traits {
            has_content: true,
            reads_the_host: true,
            default_rule: Rule::Above(90.0),
            ..Traits::of("a disk")
        }
    }

    async fn fetch(&self, request: &Request<'_>) -> Result<Answer, NoAnswer> {
        let began = Instant::now();
        let path = self.0.clone();
        let ask = async {
            let turn = ASKING.of(path.clone()).acquire_owned().await?;
            crash::blocking(move || {
                let _turn = turn;
                usage(Path::new(&path))
            })
            .await
        };
        let usage = tokio::time::timeout(request.timeout(DEADLINE), ask).await;
        let usage = usage.map_err(|_| anyhow!("the disk does not answer")).flatten();
        Ok(Answer::new(began.elapsed(), usage.map(|text| request.text(text))))
    }
}

/// As `df` counts it, so what is kept for root is neither used nor free.
fn usage(path: &Path) -> Result<String> {
    let disk =
        rustix::fs::statvfs(path).with_context(|| format!("cannot read {}", path.display()))?;
    let gigabytes = |blocks: u64| blocks as f64 * disk.f_frsize as f64 / 1e9;
    let used = gigabytes(disk.f_blocks.saturating_sub(disk.f_bfree));
    let free = gigabytes(disk.f_bavail);
    ensure!(used + free > 0.0, "{} is on no disk that has a size", path.display());
    Ok(format!("{:.1}% used, {free:.1} GB free", 100.0 * used / (used + free)))
}
