//! Compiles `driver.rs`, for the tests of the library and of the binary.

use std::path::Path;
use std::process::Command;

/// Builds the faulty driver in `directory`, and returns the variables that make a process use it,
/// with `fault` after `submission_count` submissions. `None` without Mesa's software driver.
pub fn install_faulty_driver(
    directory: &Path,
    fault: &str,
    submission_count: usize,
) -> Option<[(&'static str, String); 4]> {
    let manifest = format!("/usr/share/vulkan/icd.d/lvp_icd.{}.json", std::env::consts::ARCH);
    if !Path::new(&manifest).exists() && !Path::new("/usr/share/vulkan/icd.d/lvp_icd.json").exists()
    {
        assert!(std::env::var_os("COTEMPO_REQUIRE_GPU").is_none(), "{manifest} is missing");
        return None;
    }
    let (library, manifest) = (directory.join("libfaulty.so"), directory.join("faulty.json"));
    if !library.exists() {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/faulty_driver/driver.rs");
        let arguments = ["--edition", "2021", "--crate-type", "cdylib", source, "-o"];
        assert!(Command::new("rustc").args(arguments).arg(&library).status().unwrap().success());
        let driver = serde_json::json!({"library_path": library, "api_version": "1.3.0"});
        let contents = serde_json::json!({"file_format_version": "1.0.0", "ICD": driver});
        std::fs::write(&manifest, contents.to_string()).unwrap();
    }
    Some([
        ("VK_DRIVER_FILES", manifest.display().to_string()),
        ("VK_ICD_FILENAMES", manifest.display().to_string()),
        ("FAULT", fault.to_owned()),
        ("FAULT_SUBMISSION", submission_count.to_string()),
    ])
}
