//! The settings of SQLite's that no pragma reaches, and so sqlx does not offer.

use std::{
    ffi::{c_char, c_int, c_void},
    ptr,
    sync::{
        Once,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use libsqlite3_sys as ffi;

static HAS_MET_DAMAGE: AtomicBool = AtomicBool::new(false);

/// To be called before any connection is made. SQLite works without these, so a refusal is ignored.
pub fn tune() {
    static TUNED: Once = Once::new();
    // SAFETY: the calls get the argument types that SQLite documents. The first two do nothing if
    // SQLite is already in use, and no connection of ours can be opening meanwhile.
    TUNED.call_once(|| unsafe {
        // Counting memory takes a lock across all connections at every allocation.
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0 as c_int);
        let log: extern "C" fn(*mut c_void, c_int, *const c_char) = note_damage;
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_LOG, log, ptr::null_mut::<c_void>());
        ffi::sqlite3_auto_extension(Some(keep_plans));
    });
}

/// SQLite calls this with every error, whichever statement met it.
extern "C" fn note_damage(_: *mut c_void, code: c_int, _message: *const c_char) {
    HAS_MET_DAMAGE.fetch_or(means_damage(code), Relaxed);
}

pub fn has_met_damage() -> bool {
    HAS_MET_DAMAGE.load(Relaxed)
}

/// Otherwise a statement near a partial index, or with a bound limit, is compiled anew at each use.
unsafe extern "C" fn keep_plans(
    connection: *mut ffi::sqlite3,
    _error: *mut *mut c_char,
    _routines: *const ffi::sqlite3_api_routines,
) -> c_int {
    let (option, on): (c_int, c_int) = (ffi::SQLITE_DBCONFIG_ENABLE_QPSG, 1);
    // SAFETY: SQLite hands over the connection that it is opening, and the option takes an int and
    // an optional place for the result.
    unsafe { ffi::sqlite3_db_config(connection, option, on, ptr::null_mut::<c_int>()) };
    ffi::SQLITE_OK
}

/// PostgreSQL's codes have five digits, and SQLite's fewer.
pub fn means_damage(code: c_int) -> bool {
    code < 10_000 && matches!(code & 0xff, ffi::SQLITE_CORRUPT | ffi::SQLITE_NOTADB)
}
