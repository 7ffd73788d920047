//! The `cotempo` command.

fn main() -> std::process::ExitCode {
    // Without a desktop session, Mesa's layer for ordering GPUs prints a false "error" line.
    if std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        #[expect(unsafe_code, reason = "the layer has no other switch")]
        // SAFETY: no other thread exists yet.
        unsafe {
            std::env::set_var("NODEVICE_SELECT", "1");
        }
    }
    cotempo::cli::main()
}
