//! The end of every pipeline: enrichment if it was asked for, then the report.

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use serde_json::{Value, json};

use super::output::Folder;
use super::session::Session;
use crate::enrichment::{self, Resource};
use crate::io::{self, ReadOptions, StringFiles};
use crate::report::{self, Page, Record};
use crate::{Progress, Result};

#[derive(Args)]
#[command(next_help_heading = "Enrichment")]
#[command(group = ArgGroup::new("string").args(["string_terms", "string_links"]).multiple(true))]
pub(super) struct EnrichmentArgs {
    /// Gene sets to test the clusters for, such as GO, Reactome or MSigDB; may be repeated
    #[arg(long, value_name = "FILE.gmt")]
    gene_sets: Vec<PathBuf>,
    /// STRING's protein.enrichment.terms file, to test the clusters for its terms
    #[arg(long, value_name = "FILE")]
    string_terms: Option<PathBuf>,
    /// STRING's protein.links file, to test the clusters for interactions
    #[arg(long, value_name = "FILE")]
    string_links: Option<PathBuf>,
    /// STRING's protein.info file, which gives its proteins their gene names
    #[arg(long, value_name = "FILE", requires = "string")]
    string_info: Option<PathBuf>,
    /// STRING's protein.aliases file, for other ids, such as Ensembl's genes or UniProt's
    #[arg(long, value_name = "FILE", requires = "string")]
    string_aliases: Option<PathBuf>,
    /// The least score, of 1000, that counts as an interaction
    #[arg(long, value_name = "SCORE", default_value_t = 400, requires = "string_links")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1000))]
    string_score: u16,
}

impl EnrichmentArgs {
    pub fn is_wanted(&self) -> bool {
        self.files().next().is_some()
    }

    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let string =
            [&self.string_terms, &self.string_links, &self.string_info, &self.string_aliases];
        self.gene_sets.iter().chain(string.into_iter().flatten())
    }

    fn read(&self, options: &ReadOptions) -> Result<Vec<Resource>> {
        let string = StringFiles {
            info: self.string_info.clone(),
            aliases: self.string_aliases.clone(),
            terms: self.string_terms.clone(),
            links: self.string_links.clone().map(|path| (path, self.string_score)),
        };
        let has_string = string.terms.is_some() || string.links.is_some();
        let sets = self.gene_sets.iter().map(|path| io::read_gene_sets(path, options));
        sets.chain(has_string.then(|| io::read_string(&string, options))).collect()
    }
}

/// An output folder that will get a report.
pub(super) struct Reporter<'a> {
    pub folder: Folder<'a>,
    args: &'a EnrichmentArgs,
    resources: Vec<Resource>,
    session: &'a Session,
}

impl<'a> Reporter<'a> {
    /// Claims a folder for a pipeline's and its page's `files`. The gene sets are read now, so that
    /// a fault in them does not wait for the end of a long run.
    pub fn claim(
        path: &'a Path,
        files: &[&[&str]],
        args: &'a EnrichmentArgs,
        options: &ReadOptions,
        session: &'a Session,
    ) -> Result<Self> {
        let folder = Folder::claim(path, &report::files(&files.concat()), session)?;
        args.files().try_for_each(|file| session.start_reading(file))?;
        Ok(Self { folder, args, resources: args.read(options)?, session })
    }

    pub fn resources(&self) -> &[Resource] {
        &self.resources
    }

    /// Has `results` write the pipeline's tables and describe them, then writes all the rest.
    pub fn write(
        self,
        inputs: &[PathBuf],
        mut parameters: Value,
        results: impl FnOnce() -> Result<Page>,
    ) -> Result<()> {
        let Self { folder, args, resources, session } = self;
        let inputs: Vec<_> = inputs.iter().chain(args.files()).cloned().collect();
        if args.is_wanted() {
            parameters["enrichment"] = json!({
                "resources": Vec::from_iter(resources.iter().map(|resource| &resource.name)),
                "string_score": args.string_links.as_ref().map(|_| args.string_score),
            });
        }
        folder.write(&inputs, &parameters, |folder| {
            let (mut page, path) = (results()?, folder.path());
            if args.is_wanted() {
                session.console.stage("testing enrichment", 0);
                let found = enrichment::run(&page.study, &resources, session.seed);
                page.add_enrichment(&found, &resources, path)?;
            }
            session.console.stage("writing the report", 0);
            let warnings = &session.console.warnings();
            let Session { seed, memory, .. } = *session;
            page.write(path, &Record { parameters: &parameters, seed, warnings, memory })
        })
    }
}
