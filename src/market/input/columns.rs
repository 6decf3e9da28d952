//! The columns of each kind of table, and the names that they go by.

use crate::table::{Column, Wanted};

/// Every kind of table whose columns the user can name.
pub const TABLES: [Wanted; 7] = [PRICES, POSTS, FEATURES, RELATIONS, COMPANIES, PREDICTIONS, HOLDINGS];

pub const PRICES: Wanted = Wanted {
    group: Some(TICKER),
    ..Wanted::new(
        "prices",
        &[BAR_DATE, HIGH, LOW, CLOSE, OPEN, ADJ_CLOSE, TICKER, NAME, VOLUME, SPLIT, PRICE_DIVISOR],
        4,
    )
};
pub const POSTS: Wanted = Wanted::new(
    "posts",
    &[CREATED_AT, TICKERS, TEXT, ID, EMBEDDING, TIME, LONG_TEXT, TAGS, LONG_TAGS, TITLE, BODY, CONTENT],
    1,
);
pub const FEATURES: Wanted = Wanted::new("features", &[BAR_DATE, FEATURED_TICKER, NAME], 2);
pub const RELATIONS: Wanted = Wanted::new("relations", &[SOURCE, TARGET, RELATION, START, END], 2);
pub const COMPANIES: Wanted = Wanted::new("companies", &[TICKER, SECTOR, WIKIDATA, START, END], 1);
pub const PREDICTIONS: Wanted = Wanted::new(
    "predictions",
    &[PREDICTED_TICKER, INSTRUMENT, SCORE, P_UP, WEIGHT, AS_OF, TARGET_DATE, IN_SAMPLE, HORIZON, DATE],
    1,
)
.or_ours();
pub const HOLDINGS: Wanted = Wanted::new("holdings", &[TICKER, WEIGHT, AS_OF], 2).or_ours();

const TICKER_NAMES: &[&str] =
    &["ticker", "symbol", "tickersymbol", "stocksymbol", "stockname", "stock", "tickers", "instrument"];
/// Only in a table of predictions is an instrument always a ticker.
const PREDICTED_TICKER: Column = Column::new("ticker", TICKER_NAMES);
pub const TICKER: Column = Column::new("ticker", TICKER_NAMES.split_at(TICKER_NAMES.len() - 1).0);
/// A table of features must have a ticker column, under any of the names that other tables accept.
const FEATURED_TICKER: Column = Column::new(
    "ticker",
    &[
        "ticker",
        "symbol",
        "tickersymbol",
        "stocksymbol",
        "stock",
        "instrument",
        "code",
        "tscode",
        "tic",
        "permno",
        "name",
    ],
);
/// Only where nothing else can name the stock is this taken for a ticker.
pub const NAME: Column = Column::new("name", &["name", "code", "tscode", "instrument", "tic", "permno"]);

/// `indexlevel0` is what pandas calls an index that has no name, in Parquet.
pub const DATE: Column =
    Column::new("date", &["date", "timestamp", "datetime", "tradedate", "day", "time", "indexlevel0", "datadate"]);
const BAR_DATE: Column = DATE.or_unnamed();
pub const OPEN: Column = Column::new("open", &["open", "openprice", "openprc"]);
pub const HIGH: Column = Column::new("high", &["high", "highprice", "askhi"]);
pub const LOW: Column = Column::new("low", &["low", "lowprice", "bidlo"]);
pub const CLOSE: Column = Column::new("close", &["close", "closeprice", "closelast", "last", "price", SIGNED_CLOSE]);
/// CRSP's close, which it makes negative where it is the middle of a quote and not a trade.
pub const SIGNED_CLOSE: &str = "prc";
pub const ADJ_CLOSE: Column = Column::new("adj close", &["adjclose", "adjustedclose", "closeadj", "adjusted"]);
pub const VOLUME: Column = Column::new("volume", &["volume", "vol", "tottrdqty"]);
/// New shares for each old one, on the first day after a split.
pub const SPLIT: Column =
    Column::new("split", &["stocksplits", "splitcoefficient", "splitfactor", "splitratio", "split"]);
/// What a day's prices are divided by to adjust them.
pub const PRICE_DIVISOR: Column = Column::new("price divisor", &["cfacpr", "ajexdi"]);

/// qlib's name for the ticker. Beside it, a date is the day of predicting.
pub const INSTRUMENT: Column = Column::new("instrument", &["instrument"]);
pub const SCORE: Column = Column::new("score", &["score"]);
pub const WEIGHT: Column = Column::new("weight", &["weight"]);
pub const P_UP: Column = Column::new("p_up", &["pup", "probability", "probup", "prediction"]);
pub const AS_OF: Column = Column::new("as_of", &["asof", "asofdate"]);
pub const TARGET_DATE: Column = Column::new("target_date", &["targetdate"]);
pub const HORIZON: Column = Column::new("horizon", &["horizon"]);
pub const IN_SAMPLE: Column = Column::new("in_sample", &["insample"]);

pub const SOURCE: Column = Column::new("source", &["source", "from", "ticker1"]);
pub const TARGET: Column = Column::new("target", &["target", "to", "ticker2"]);
pub const RELATION: Column = Column::new("relation", &["relation", "relationtype", "relationship"]);

pub const SECTOR: Column = Column::new("sector", &["sector", "gicssector"]);
pub const WIKIDATA: Column = Column::new("wikidata", &["wikidata", "wikidataid", "qid"]);
pub const START: Column = Column::new("start", &["start", "startdate", "validfrom"]);
pub const END: Column = Column::new("end", &["end", "enddate", "validto"]);

pub const CREATED_AT: Column = Column::new(
    "created_at",
    &["createdat", "createdutc", "publishedat", "publishedutc", "created", "timestamp", "datetime", "date", "time"],
);
/// Under these names, a Unix time is known to be in UTC.
pub const UTC_NAMES: [&str; 2] = ["createdutc", "publishedutc"];
pub const TIME: Column = Column::new("time", &["time"]);
pub const TICKERS: Column = TICKER.nested();
/// The long names are the paths to the same values in Parquet, and in a table of flattened objects.
pub const TAGS: Column = Column::new(
    "cashtags",
    &[
        "cashtags",
        "symbols",
        "entities",
        "symbolssymbol",
        "entitiescashtagstag",
        "entitiessymbolstext",
        "entitiescashtags",
    ],
)
.nested();
pub const LONG_TAGS: Column =
    Column::new("long cashtags", &["notetweetentitiescashtagstag", "notetweetentitiescashtags"]).nested();
pub const TEXT: Column = Column::new("text", &["fulltext", "text", "tweet"]);
pub const LONG_TEXT: Column =
    Column::new("long text", &["notetweettext", "extendedtweetfulltext", "extendedtweet", "notetweet"]).nested();
pub const TITLE: Column = Column::new("title", &["title", "headline", "articletitle"]);
pub const BODY: Column = Column::new("body", &["body", "selftext"]);
pub const CONTENT: Column = Column::new("content", &["content"]);
pub const ID: Column = Column::new("id", &["idstr", "id", "tweetid", "postid"]);
pub const EMBEDDING: Column = Column::new("embedding", &["embedding", "embeddings"]).nested();
