//! Finds out which turn brought the process down.
//!
//! A stack overflow or a failed allocation ends in `abort`, on the thread that caused it. Each
//! thread records the turn it is running, and the SIGABRT handler writes that down. A kill from
//! outside runs no handler, and another turn is not on that thread, so neither is ever blamed.

use std::{
    cell::Cell,
    fs::{File, OpenOptions},
    io::{self, Write},
    os::unix::fs::FileExt,
    panic::AssertUnwindSafe,
    path::Path,
    sync::OnceLock,
};

use futures_util::FutureExt;

use crate::domain::TurnId;

const NO_TURN: [u8; 8] = [0; 8];

/// Holds the id of the blamed turn. Written in advance, so that a full disk has room for it.
static RECORD: OnceLock<File> = OnceLock::new();

thread_local!(static RUNNING: Cell<Option<TurnId>> = const { Cell::new(None) });

/// Starts recording, and returns the turn that the last run of the gateway died in.
pub fn watch(path: &Path) -> io::Result<Option<TurnId>> {
    let mut file =
        OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path)?;
    let mut record = NO_TURN;
    let found = file.read_exact_at(&mut record, 0).is_ok();
    file.write_all(&NO_TURN)?;
    let _ = RECORD.set(file);
    // SAFETY: the handler makes only async-signal-safe calls.
    unsafe { libc::signal(libc::SIGABRT, on_abort as *const () as libc::sighandler_t) };
    Ok((found && record != NO_TURN).then(|| TurnId(i64::from_le_bytes(record))))
}

extern "C" fn on_abort(signal: libc::c_int) {
    if let Some(file) = RECORD.get() {
        let _ = file.write_at(&RUNNING.get().map_or(NO_TURN, |turn| turn.0.to_le_bytes()), 0);
    }
    // SAFETY: both calls are async-signal-safe, and end the process as the signal would have.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

fn running<T>(turn: Option<TurnId>, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<TurnId>);
    impl Drop for Restore {
        fn drop(&mut self) {
            RUNNING.set(self.0);
        }
    }
    let _restore = Restore(RUNNING.replace(turn));
    work()
}

/// Runs `future`, with `turn` answerable for a crash inside it.
pub fn blaming<T>(turn: TurnId, future: impl Future<Output = T>) -> impl Future<Output = T> {
    let mut future = Box::pin(future);
    std::future::poll_fn(move |context| running(Some(turn), || future.as_mut().poll(context)))
}

/// Turns a panic inside `future` into an error.
///
/// This and [`blaming`] box their future at once. It can be a whole turn, and each layer around it
/// would otherwise hold a copy on the stack.
pub fn caught<T>(future: impl Future<Output = T>) -> impl Future<Output = anyhow::Result<T>> {
    AssertUnwindSafe(Box::pin(future)).catch_unwind().map(|outcome| {
        outcome.map_err(|_| {
            anyhow::anyhow!("Lapwing hit a bug; the log has the details, please report them")
        })
    })
}

/// Runs blocking work off the async threads, still answerable as the turn that asked for it.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    let turn = RUNNING.get();
    tokio::task::spawn_blocking(move || running(turn, work)).await?
}
