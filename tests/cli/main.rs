//! The real binary, run on files in a scratch folder. One test program, since linking is slow.

mod cgrf;
mod completions;
mod dcaf;
mod degenerate;
mod designs;
mod devices;
mod enrich;
#[path = "../faulty_driver/build.rs"]
mod faulty_driver;
mod formats;
mod inputs;
mod layers;
mod limits;
mod modules;
mod overwrite;
mod pairs;
mod report;
mod resume;
mod rhythms;
mod scratch;
mod signature;
mod weighted;
