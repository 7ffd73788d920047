//! The page of co-expression modules.

mod dendrogram;
mod traits;

use std::collections::HashSet;
use std::path::Path;

use super::charts::{self, POWER};
use super::figure::{Colour, GREY, many};
use super::prose::{self, BENJAMINI, list, number, percent, word};
use super::search::{self, Measured, Search};
use super::{NETWORK, Page, network};
use crate::Result;
use crate::cluster::ModuleRules;
use crate::engine::{Correlation, Neighbour, Sign};
use crate::enrichment::MAX_Q;
use crate::io::enrichment::study_of;
use crate::io::frame::Frame;
use crate::io::graphml::GraphMl;
use crate::pipeline::modules::{Analysis, Association};
use crate::text::count;

/// The files that only this page can make.
pub const FILES: [&str; 6] =
    [NETWORK, dendrogram::FILE, traits::PROFILES, traits::HEAT_MAP, traits::STRONGEST, POWER];
/// With more values than this, a page that holds them all is too slow to open.
const MAX_SEARCHED: usize = 10_000_000;
const DESCRIBED: usize = 6;

const WGCNA: &str = "Langfelder P, Horvath S (2008). WGCNA: an R package for weighted correlation \
                     network analysis. BMC Bioinformatics 9:559.";
const TREE_CUT: &str = "Langfelder P, Zhang B, Horvath S (2008). Defining clusters from a \
                        hierarchical cluster tree. Bioinformatics 24:719.";
const BELL: &str = "Bell RM, McCaffrey DF (2002). Bias reduction in standard errors for linear \
                    regression with multi-stage samples. Survey Methodology 28:169.";

/// The page of an analysis that has written its tables into `folder`.
///
/// # Errors
/// If the tables cannot be read.
pub fn page(analysis: &Analysis, folder: &Path) -> Result<Page> {
    let mut page =
        Page { title: "Co-expression modules", findings: findings(analysis), ..Page::default() };
    page.figures.push(dendrogram::figure(analysis));
    page.figures.extend(traits::figures(analysis));
    page.figures.extend(analysis.powers.as_ref().map(charts::power));
    add_methods(analysis, &mut page);

    let caption = "Cluster 0 means in no module. kME is the correlation with the module's \
                   eigengene; kme.tsv has it for every module.";
    page.add_table(folder, "modules.tsv", "Features", caption)?;
    let caption = "The variance is that of the z-scored features which the eigengene explains.";
    page.add_table(folder, "module_summary.tsv", "Modules", caption)?;
    let caption = "The features that follow each module's eigengene most closely.";
    page.add_table(folder, "hubs.tsv", "Hubs", caption)?;
    let caption = "Each eigengene against each trait, compared between subjects or within them.";
    page.add_table(folder, "traits.tsv", "Traits", caption)?;
    let features = &page.tables[0].frame;
    if !analysis.modules.is_empty() {
        page.study = study_of(features, &["cluster".to_owned()], false)?;
        page.network = Some(links(analysis, features));
    }
    let table = &analysis.prepared.table;
    page.search = (table.values.len() <= MAX_SEARCHED).then(|| Search {
        layers: vec![Measured::by_sample(table)],
        shape_name: "",
        shapes: None,
        shaped: analysis.rows.clone(),
        time_label: traits::SAMPLE_AXIS.to_owned(),
        table: "modules",
        clusterings: vec!["cluster".to_owned(), "kme".to_owned()],
        example: analysis.rows[analysis.modules.first().map_or(0, |_| analysis.hubs(0)[0])],
    });
    Ok(page)
}

fn colour(module: Option<usize>) -> Colour {
    module.map_or(plotters::style::Color::mix(&GREY, 0.25), many)
}

/// The associations that pass, the strongest first.
fn significant(analysis: &Analysis) -> Vec<Association> {
    let mut found = analysis.traits.associations.clone();
    found.retain(|found| found.q_value < MAX_Q);
    found.sort_by(|a, b| a.outcome.p_value.total_cmp(&b.outcome.p_value));
    found
}

/// At most `most` modules: those with the strongest associations, then the largest.
fn featured(analysis: &Analysis, most: usize) -> Vec<usize> {
    let associated = significant(analysis).into_iter().map(|found| found.module);
    let mut seen = HashSet::new();
    associated.chain(0..analysis.modules.len()).filter(|&at| seen.insert(at)).take(most).collect()
}

fn findings(analysis: &Analysis) -> Vec<String> {
    let Analysis { prepared, rows, modules, traits, .. } = analysis;
    let assigned: usize = modules.iter().map(|module| module.rows.len()).sum();
    let mut findings = vec![format!(
        "{} of the {} were clustered over {}. {assigned} of them ({}) fall in {}.",
        rows.len(),
        count(prepared.table.ids.len(), "feature"),
        count(prepared.table.values.ncols(), "sample"),
        percent(assigned as f64 / rows.len() as f64),
        count(modules.len(), "module")
    )];
    let significant = significant(analysis);
    if !traits.associations.is_empty() {
        findings.push(format!(
            "Of {} of a module against a trait, in {}, {} passed at q < {MAX_Q}.",
            count(traits.associations.len(), "test"),
            count(traits.subjects, "subject"),
            significant.len()
        ));
        if traits.subjects == prepared.table.values.ncols() {
            findings.push(
                "Each sample was taken to be from another subject. If some share one, those \
                 q-values are too small until the sample sheet has a column called subject."
                    .to_owned(),
            );
        }
    } else if !modules.is_empty() {
        findings.push(match traits.known.is_empty() {
            true => "No trait could be tested; --samples takes a sheet of them.".to_owned(),
            false => format!("No trait could be tested in {}.", count(traits.subjects, "subject")),
        });
    }

    let symbols = search::symbols(&prepared.table);
    let name = |&row: &usize| match symbols.get(rows[row]).map(String::as_str) {
        None | Some("" | "NA") => analysis.id(row),
        Some(symbol) => symbol,
    };
    for module in featured(analysis, DESCRIBED) {
        let mut finding = format!(
            "Module {} has {}, led by {}.",
            module + 1,
            count(modules[module].rows.len(), "feature"),
            list(analysis.hubs(module).iter().take(3).map(name))
        );
        let own = significant.iter().filter(|found| found.module == module).take(3);
        if let phrases @ [_, ..] = &Vec::from_iter(own.map(|found| phrase(analysis, found)))[..] {
            finding += &format!(" It {}.", list(phrases));
        }
        findings.push(finding);
    }
    findings
}

fn phrase(analysis: &Analysis, found: &Association) -> String {
    let (known, r) = (analysis.traits.trait_of(found.test), found.outcome.correlation);
    let (scope, q) = (traits::scope(analysis, found.test), number(found.q_value, 2));
    match found.outcome.highest {
        Some(at) => {
            format!("is highest where {} is {} ({scope}q = {q})", known.name, known.levels[at])
        }
        None => {
            let verb = if r > 0.0 { "rises" } else { "falls" };
            format!("{verb} with {} ({scope}r = {r:.2}, q = {q})", known.name)
        }
    }
}

fn links(analysis: &Analysis, features: &Frame) -> GraphMl {
    let labels = analysis.labels();
    let assigned: Vec<_> = (0..labels.len()).filter(|&row| labels[row].is_some()).collect();
    let k = network::neighbours(assigned.len());
    let renumber = |link: &Neighbour| {
        let column = assigned.partition_point(|&row| row < link.column as usize) as u32;
        Neighbour { column, ..*link }
    };
    let nearest = assigned.iter().map(|&row| analysis.links[row].iter().take(k).map(renumber));
    let nodes = features.select(&Vec::from_iter(assigned.iter().map(|&row| analysis.rows[row])));
    let description = format!(
        "Its edges are capped: each feature of a module is joined only to the {k} there that it \
         overlaps most."
    );
    network::undirected(nodes, &Vec::from_iter(nearest.map(Vec::from_iter)), "overlap", description)
}

fn add_methods(analysis: &Analysis, page: &mut Page) {
    let options = &analysis.options;
    let ModuleRules { metric, sign, min_size, deep_split, merge_height } = options.rules;
    page.methods.push(prose::preparation(&options.preprocess));
    let metric = match metric {
        Correlation::Pearson => "Pearson correlation",
        Correlation::Spearman => "Spearman correlation",
        Correlation::Bicor => "biweight midcorrelation",
    };
    let sign = if sign == Sign::Positive { "signed hybrid".to_owned() } else { word(sign) };
    let sentence = format!(
        "Following WGCNA (Langfelder and Horvath 2008), the {sign} network of all features was built \
         from their {metric} at power {}, and clustered by average linkage on topological overlap. \
         Modules of at least {min_size} features were found by the dynamic hybrid cut at deep split \
         {deep_split} (Langfelder et al. 2008), pruned of features with a kME below 0.3, and merged \
         at an eigengene dissimilarity of {merge_height}.",
        options.power.unwrap_or_default()
    );
    page.add_method(sentence, &[WGCNA, TREE_CUT]);
    if analysis.traits.associations.is_empty() {
        return;
    }
    let sentence = "Eigengenes were regressed on each trait, and the F-tests adjusted over all \
                    modules and traits (Benjamini and Hochberg 1995).";
    page.add_method(sentence.to_owned(), &[BENJAMINI]);
    if analysis.traits.subjects < analysis.prepared.table.values.ncols() {
        let sentence = "Traits were compared between subjects on their means, and within subjects \
                        on the departures from those. Within subjects, and between subjects with \
                        very unequal numbers of samples, variances were clustered by subject (Bell and \
                        McCaffrey 2002), with a correction for sphericity.";
        page.add_method(sentence.to_owned(), &[BELL]);
    }
}
