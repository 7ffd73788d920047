//! Enrichment's part of a page.

use std::path::Path;

use super::Page;
use super::charts::MAX_CLUSTERS;
use super::figure::{Axis, Figure, Mark, Panel, Scale};
use super::prose::{BENJAMINI, list, number};
use crate::Result;
use crate::enrichment::{Enrichment, FEWEST_GENES, Interactions, MAX_Q, Overlap, Resource, Study};
use crate::io::enrichment::{FILES, write_enrichment};
use crate::text::{count, some_of};

pub(super) const FIGURE: &str = "figures/enrichment.svg";
const MAX_TERMS: usize = 40;
const SZKLARCZYK: &str = "Szklarczyk D et al. (2023). The STRING database in 2023. Nucleic Acids Res \
                          51:D638.";

impl Page {
    /// A page for clusters that were made elsewhere.
    pub fn of_clusters(study: Study) -> Self {
        Self { title: "Enrichment of clusters", study, ..Self::default() }
    }

    /// Writes the tables of what was `found` in this page's study into `folder`, and shows them.
    ///
    /// # Errors
    /// If a file cannot be written.
    pub fn add_enrichment(
        &mut self,
        found: &Enrichment,
        resources: &[Resource],
        folder: &Path,
    ) -> Result<()> {
        write_enrichment(folder, &self.study, found)?;
        let [terms, interactions, _] = FILES;
        let caption =
            "Each cluster's best terms. Sizes count the different genes that were measured.";
        self.add_table(folder, terms, "Terms", caption)?;
        let caption = "Interactions within each cluster, against random sets of genes with as many \
                       partners. subnetworks.tsv lists them.";
        self.add_table(folder, interactions, "Interactions", caption)?;

        let with_terms = resources.iter().filter(|resource| !resource.collections.is_empty());
        if let names @ [_, ..] = &Vec::from_iter(with_terms.map(|resource| &resource.name))[..] {
            self.add_terms(&found.terms, &list(names));
        }
        if let Some(links) = resources.iter().find_map(|resource| resource.links.as_ref()) {
            self.add_interactions(&found.interactions);
            let evidence = if links.without_coexpression { "without" } else { "including" };
            let sentence = format!(
                "The STRING interactions within each cluster (Szklarczyk et al. 2023; a score of at \
                 least {}, {evidence} the evidence of co-expression) were counted, and compared with \
                 at least 999 random sets of measured genes matched for degree; p-values were \
                 adjusted across clusters (Benjamini and Hochberg 1995).",
                links.min_score
            );
            self.add_method(sentence, &[SZKLARCZYK, BENJAMINI]);
        }
        self.findings.extend(found.coverage.iter().map(|coverage| format!("{coverage}.")));
        Ok(())
    }

    fn add_terms(&mut self, terms: &[Overlap], sources: &str) {
        let significant: Vec<_> = terms.iter().filter(|test| test.q_value < MAX_Q).collect();
        let mut best: Vec<_> =
            significant.chunk_by(|a, b| a.cluster == b.cluster).map(|t| t[0]).collect();
        best.sort_by(|a, b| a.p_value.total_cmp(&b.p_value));
        let describe = |test: &&Overlap| {
            let (cluster, q) = (self.cluster_name(test.cluster), number(test.q_value, 2));
            format!("{} in {cluster} ({}, q = {q})", label(test), count(test.genes.len(), "gene"))
        };
        let finding = match best.len() {
            0 if terms.is_empty() => {
                "No cluster that is large enough to test shares a gene with a testable term."
                    .to_owned()
            }
            0 => format!("No term is over-represented in any cluster at q < {MAX_Q}."),
            clusters => format!(
                "Terms are over-represented in {} at q < {MAX_Q}, led by {}.",
                count(clusters, "cluster"),
                list(best.iter().take(3).map(describe))
            ),
        };
        self.findings.push(finding);
        let figures = dot_plot(&self.study, &significant);
        // The biology comes before the diagnostics.
        let place = self.figures.iter().take_while(|figure| figure.shared).count();
        self.figures.splice(place..place, figures);
        let sentence = format!(
            "Clusters were tested for over-representation of the gene sets in {sources} by the \
             one-sided hypergeometric test, with all measured genes as the background and each gene \
             counted once. Sets and clusters needed {FEWEST_GENES} such genes. P-values were adjusted \
             across all sets of a collection and all clusters (Benjamini and Hochberg 1995)."
        );
        self.add_method(sentence, &[BENJAMINI]);
    }

    fn add_interactions(&mut self, tests: &[Interactions]) {
        let significant: Vec<_> = tests.iter().filter(|test| test.q_value < MAX_Q).collect();
        let describe = |test: &&Interactions| {
            let (cluster, expected) = (self.cluster_name(test.cluster), number(test.expected, 3));
            format!("{cluster} ({} against {expected})", test.links.len())
        };
        let finding = format!(
            "Of {} tested, {} had more protein interactions than expected at q < {MAX_Q}{}{}.",
            count(tests.len(), "cluster"),
            significant.len(),
            if significant.is_empty() { "" } else { ": " },
            some_of(significant.iter().map(describe))
        );
        self.findings.push(finding);
    }

    fn cluster_name(&self, cluster: usize) -> String {
        let cluster = &self.study.clusters[cluster];
        match cluster.clustering.as_str() {
            "unweighted" | "weighted" => format!("{} cluster {}", cluster.clustering, cluster.name),
            clustering => format!("{clustering} {}", cluster.name),
        }
    }
}

/// An accession like `GO:0007623` says less than its description, and a link less than its name.
fn label(test: &Overlap) -> String {
    let is_accession =
        !test.term.contains(' ') && test.term.ends_with(|c: char| c.is_ascii_digit());
    match is_accession && !test.description.is_empty() && !test.description.contains("://") {
        true => format!("{} ({})", test.description, test.term),
        false => test.term.clone(),
    }
}

/// A panel for each clustering that has a significant term.
fn dot_plot(study: &Study, significant: &[&Overlap]) -> Option<Figure> {
    let strength = |test: &Overlap| -test.q_value.max(1e-300).log10();
    let strongest = significant.iter().map(|test| strength(test)).reduce(f64::max)?;
    let scale = Scale::sequential("\u{2212}log10 q", [1.0, strongest.ceil().clamp(2.0, 20.0)]);
    let clustering = |test: &Overlap| &study.clusters[test.cluster].clustering;
    let clusterings = significant.chunk_by(|a, b| clustering(a) == clustering(b));
    let most_terms = MAX_TERMS / clusterings.clone().count().min(2);
    let mut rows = 0;
    let panel = |tests: &[&Overlap]| {
        let mut clusters: Vec<_> = tests.chunk_by(|a, b| a.cluster == b.cluster).collect();
        clusters.sort_by(|a, b| a[0].p_value.total_cmp(&b[0].p_value));
        clusters.truncate(most_terms.min(MAX_CLUSTERS));
        clusters.sort_by_key(|tests| tests[0].cluster);
        let each = (most_terms / clusters.len()).min(8);
        let mut terms: Vec<&Overlap> = Vec::new();
        let same = |a: &Overlap, b: &Overlap| (&a.term, &a.collection) == (&b.term, &b.collection);
        for &test in clusters.iter().flat_map(|tests| tests.iter().take(each)) {
            if !terms.iter().any(|known| same(known, test)) {
                terms.push(test);
            }
        }
        let dots =
            clusters.iter().zip(0..).flat_map(|(tests, x)| tests.iter().map(move |t| (t, x)));
        let dots = dots.filter_map(|(test, x)| {
            let at = [f64::from(x), terms.iter().position(|term| same(term, test))? as f64];
            let radius = 3.0 + 1.2 * test.fold.log2().clamp(0.0, 4.0);
            Some(Mark::Dots(vec![at], scale.colour(strength(test)), radius))
        });
        rows = terms.len().max(rows);
        let names = clusters.iter().map(|tests| study.clusters[tests[0].cluster].name.clone());
        let y = Axis::named("", terms.iter().map(|term| label(term))).downward();
        Panel::new("", Axis::named(clustering(tests[0]), names), y, dots.collect())
    };
    let panels = clusterings.take(4).map(panel).collect();
    let caption = format!(
        "The best terms of the clusters that have any at q < {MAX_Q}. A dot marks a significant \
         term, and grows with its enrichment, up to 16-fold."
    );
    let figure = Figure::new(FIGURE, "Terms by cluster", caption, panels);
    Some(Figure { columns: 1, height: 18.0 * rows as f64 + 10.0, scale: Some(scale), ..figure })
}
