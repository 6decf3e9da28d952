//! What generated posts say after their cashtag. Each kind has keywords that no other kind uses.

pub const BULLISH: &[&str] = &[
    "looks bullish, buy 🚀",
    "upgraded: bullish, buy 🚀",
    "is a strong buy, very bullish 🚀",
    "bullish outlook, time to buy 🚀",
];

pub const BEARISH: &[&str] = &[
    "looks bearish, sell 📉",
    "downgraded: bearish, sell 📉",
    "is a strong sell, very bearish 📉",
    "bearish outlook, time to sell 📉",
];

pub const HOLDS: &[&str] =
    &["move will hold, trend continues", "trend continues, it should hold", "can hold as the trend continues"];

pub const REVERSES: &[&str] =
    &["move will reverse, snapback coming", "snapback coming, it should reverse", "can reverse with a snapback coming"];

pub const CHATTER: &[&str] = &[
    "is on my watchlist",
    "annual meeting is next month",
    "anyone following this one?",
    "reading the latest filing",
    "has a new logo",
    "was on the radio this morning",
    "opens another office",
    "chart posted on my blog",
];
