//! `cotempo enrich`: what the clusters of any table have in common.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::input::TextArgs;
use super::report::{EnrichmentArgs, Reporter};
use super::session::Session;
use crate::Result;
use crate::error::ensure;
use crate::io::enrichment::read_study;
use crate::report::Page;

#[derive(Args)]
pub(super) struct EnrichArgs {
    /// A table with an id and a cluster for every feature that was measured; 0 is no cluster
    clusters: PathBuf,
    /// The folder for the results
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The columns of clusters [default: those called cluster, module, community, unweighted or weighted]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    column: Vec<String>,
    /// Also test the features that a column called member marks as false
    #[arg(long)]
    whole_clusters: bool,
    #[command(flatten)]
    enrichment: EnrichmentArgs,
    #[command(flatten)]
    text: TextArgs,
}

impl EnrichArgs {
    pub fn run(self, session: &Session) -> Result<()> {
        ensure!(
            self.enrichment.is_wanted(),
            "there is nothing to test against; give --gene-sets, --string-terms or --string-links"
        );
        let options = self.text.options(session);
        let reporter = Reporter::claim(&self.output, &[], &self.enrichment, &options, session)?;
        session.start_reading(&self.clusters)?;
        let study = read_study(&self.clusters, &self.column, !self.whole_clusters, &options)?;
        crate::enrichment::need(&study, reporter.resources()).check(session.memory)?;
        crate::enrichment::check_ids(&study, reporter.resources())?;
        let mut columns: Vec<_> =
            study.clusters.iter().map(|cluster| &cluster.clustering).collect();
        columns.dedup();
        let parameters =
            json!({"input": self.text, "columns": columns, "whole_clusters": self.whole_clusters});
        reporter.write(std::slice::from_ref(&self.clusters), parameters, || {
            Ok(Page::of_clusters(study))
        })
    }
}
