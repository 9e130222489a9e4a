fn main() -> std::process::ExitCode {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    look_up_names_without_plugins();
    lapwing::main()
}

/// A static glibc would load the plugins that `/etc/nsswitch.conf` names. They were built for the
/// system's own glibc, and can crash with another.
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
fn look_up_names_without_plugins() {
    use std::ffi::{c_char, c_int};

    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: both are C strings, and no other thread exists yet.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}
