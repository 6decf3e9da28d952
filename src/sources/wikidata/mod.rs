//! Company relations from Wikidata.
//!
//! Two companies are linked when one is the value of the other's claim (first order), or when claims of both have
//! one value (second order), by properties that a list of paths allows.

mod claims;
mod paths;
mod queries;
mod relations;
mod service;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use self::claims::Id;
use self::paths::Paths;
use self::service::Service;
use crate::market::links::undirected;
use crate::market::{Market, OutputFile, Rules, examples};
use crate::table::whole::write_whole;
use crate::{Error, Result};

/// Wikidata's query service.
pub const ENDPOINT: &str = "https://query.wikidata.org/sparql";
/// The New York Stock Exchange and Nasdaq.
pub const EXCHANGES: [&str; 2] = ["Q13677", "Q82059"];
/// The S&P 500, which would join nearly every large company to every other.
pub const LEFT_OUT: [&str; 1] = ["Q242345"];

/// How many middle entities a report names.
const BUSIEST: usize = 5;

/// How a graph is built.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The edge file to write. Unset, `relations.csv` in the data folder.
    pub out: Option<PathBuf>,
    /// Whether an existing edge file is replaced.
    pub overwrite: bool,
    /// A claims table to read. Unset, `claims.csv` beside the edge file, which is fetched if it is not there.
    pub claims: Option<PathBuf>,
    /// A file of property paths, in place of the built-in ones.
    pub paths: Option<PathBuf>,
    /// Entities that link nothing.
    pub leave_out: Vec<String>,
    /// An entity that more companies than this have claims on links nothing.
    pub max_companies: Option<usize>,
    /// The items of the exchanges on which tickers are looked up.
    pub exchanges: Vec<String>,
    /// The address of a SPARQL service.
    pub endpoint: String,
    /// An e-mail or web address for the User-Agent, where the service's operators can reach the user. Wikidata's own
    /// service needs one.
    pub contact: Option<String>,
    /// The rules by which the prices are read, for their tickers.
    pub rules: Rules,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            out: None,
            overwrite: false,
            claims: None,
            paths: None,
            leave_out: LEFT_OUT.map(Into::into).into(),
            max_companies: None,
            exchanges: EXCHANGES.map(Into::into).into(),
            endpoint: ENDPOINT.into(),
            contact: None,
            rules: Rules::default(),
        }
    }
}

/// What was built.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Report {
    /// The edge file.
    pub out: PathBuf,
    /// Stocks that have prices.
    pub stocks: usize,
    /// Claims about them.
    pub claims: usize,
    /// Rows of the edge file: one for each path and entity between two stocks.
    pub relations: usize,
    /// Linked pairs.
    pub edges: usize,
    /// The rows without a start, which count on all days.
    pub undated_relations: usize,
    /// Stocks that no claim is about.
    pub stocks_without_claims: Vec<String>,
    /// The middle entities that make the most relations, each with their number.
    pub busiest: Vec<(String, usize)>,
}

/// Writes the relations among the stocks of a data folder. `note` hears of progress.
pub fn build(folder: &Path, settings: &Settings, mut note: impl FnMut(String)) -> Result<Report> {
    let out = settings.out.clone().unwrap_or_else(|| folder.join("relations.csv"));
    if out.exists() && !settings.overwrite {
        return Err(Error::file(&out, "this file exists: choose another with `out`, or pass `overwrite`"));
    }
    let table = settings.claims.clone().unwrap_or_else(|| out.with_file_name("claims.csv"));
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    if real(&table) == real(&out) {
        return Err(Error::file(&out, "this is where the claims are kept: choose another file with `out`"));
    }
    let paths = Paths::read(settings.paths.as_deref())?;
    let (left_out, exchanges) = (items(&settings.leave_out)?, items(&settings.exchanges)?);
    let market = Market::read_prices(folder, &settings.rules)?;
    let (tickers, mut known) = (market.ticker_index(), known_items(&market)?);
    // Of the market's own tables, only its edges may be replaced.
    let is_edges = |path: &&PathBuf| {
        path.file_name().is_some_and(|name| name.to_string_lossy().to_lowercase().starts_with("relations."))
    };
    let inputs: Vec<_> =
        market.inputs().iter().filter(|path| !is_edges(path)).chain(&settings.paths).cloned().collect();
    let file = OutputFile::new(&out, settings.overwrite, &inputs)?;

    if settings.claims.is_some() || table.exists() {
        note(format!("reading the claims in {}", table.display()));
    } else {
        let (partial, mut fetched) = (table.with_extension("partial.csv"), Vec::new());
        if partial.exists() {
            note(format!("going on from the claims in {}", partial.display()));
            fetched = claims::read(&partial, tickers)?;
            fetched.retain(|claim| *known.entry(claim.stock).or_insert(claim.item) == claim.item);
        }
        let save = |claims: &[_], path| {
            write_whole(path, &claims::to_csv(claims, tickers).map_err(|error| Error::file(path, error))?)
        };
        let mut service = Service::new(&settings.endpoint, settings.contact.as_deref(), &mut note)?;
        queries::find_items(&mut service, tickers, &exchanges, &mut known)?;
        match queries::fetch_claims(&mut service, &known, &mut fetched) {
            Err(error) if !fetched.is_empty() => {
                save(&fetched, &partial)?;
                return Err(error
                    .followed_by(&format!("The claims so far are kept in {}, for the next try", partial.display())));
            }
            outcome => outcome?,
        }
        if fetched.is_empty() {
            let advice = "name their exchange's item with `exchange`, or give companies.csv a wikidata column";
            return Err(Error::file(folder, format!("Wikidata has no claim about any of these tickers; {advice}")));
        }
        save(&fetched, &table)?;
        _ = std::fs::remove_file(&partial);
        note(format!("saved the claims in {}; delete it to fetch them anew", table.display()));
    }
    let claims = claims::read(&table, tickers)?;
    if claims.is_empty() {
        return Err(Error::file(&table, "no claim here is about a ticker that has prices"));
    }
    known.extend(claims.iter().map(|claim| (claim.stock, claim.item)));
    let relations = relations::derive(&claims, &known, &paths, &left_out, settings.max_companies);
    file.write(&relations::to_csv(&relations, tickers).map_err(|error| Error::file(&out, error))?)?;

    let described: BTreeSet<_> = claims.iter().map(|claim| claim.stock).collect();
    let silent = tickers.names().iter().enumerate().filter(|(stock, _)| !described.contains(stock));
    Ok(Report {
        out,
        stocks: tickers.names().len(),
        claims: claims.len(),
        relations: relations.len(),
        edges: undirected(relations.iter().map(|link| (link.source, link.target)).collect()).len(),
        undated_relations: relations.iter().filter(|relation| relation.span.start.is_none()).count(),
        stocks_without_claims: silent.map(|(_, ticker)| ticker.clone()).collect(),
        busiest: relations::busiest(&relations, BUSIEST),
    })
}

/// The items that the table of companies gives the stocks.
fn known_items(market: &Market) -> Result<BTreeMap<usize, Id>> {
    let item = |(stock, ticker): (usize, &String)| {
        let fail = |cause| Error::file(market.folder(), format!("the table of companies, for {ticker}: {cause}"));
        Some(Id::parse('Q', market.wikidata_item(stock)?).map(|item| (stock, item)).map_err(fail))
    };
    market.tickers().iter().enumerate().filter_map(item).collect()
}

fn items(texts: &[String]) -> Result<Vec<Id>> {
    texts.iter().map(|text| Id::parse('Q', text).map_err(Error::Setting)).collect()
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let silent = &self.stocks_without_claims;
        writeln!(f, "stocks    {:>9}  without claims: {}{}", self.stocks, silent.len(), examples(silent))?;
        writeln!(f, "claims    {:>9}", self.claims)?;
        writeln!(f, "relations {:>9}  without a start: {}", self.relations, self.undated_relations)?;
        for (entity, relations) in &self.busiest {
            writeln!(f, "          {relations:>9}  through {entity}")?;
        }
        write!(f, "edges     {:>9}  in {}", self.edges, self.out.display())
    }
}
