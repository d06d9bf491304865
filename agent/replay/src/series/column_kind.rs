//! The roles that a column can have.

/// The role of a column. Its string form is the `MEANING` of `--column MEANING=NAME`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::EnumCount, strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum ColumnKind {
    /// The row's timestamp, or its date.
    Time,
    /// The time of day, if [`Self::Time`] contains only the date.
    #[strum(serialize = "clock")]
    TimeOfDay,
    /// The bar's first price.
    Open,
    /// The bar's highest price.
    High,
    /// The bar's lowest price.
    Low,
    /// The bar's last price, or the row's only price.
    #[strum(to_string = "close", serialize = "price")]
    Close,
    /// A price feed's answer: an integer with eight implied decimals.
    #[strum(serialize = "answer")]
    FeedAnswer,
    /// The lending market's annual supply rate.
    Rate,
    /// The fraction of the market's supply that is borrowed.
    #[strum(to_string = "utilisation", serialize = "utilization")]
    Utilisation,
    /// The total amount supplied to the market.
    Supplied,
    /// The total amount borrowed, excluding [`Self::StableBorrowed`].
    Borrowed,
    /// The amount borrowed at a stable rate.
    StableBorrowed,
    /// The amount available for withdrawal.
    Cash,
    /// The name of the asset or market, which must be the same in every row.
    Symbol,
}

impl ColumnKind {
    /// Iterates over the normalized header names that identify this kind, in order of preference.
    pub(super) fn iter_header_aliases(self) -> impl Iterator<Item = &'static str> {
        let aliases = match self {
            Self::Time => {
                "unix unixtimestamp timestamp opentime updatedat datetime date time snappedat generatedat timeopen t"
            }
            Self::TimeOfDay => "",
            Self::Open => "open openprice o",
            Self::High => "high highprice h",
            Self::Low => "low lowprice l",
            Self::Close => "close closeprice closelast price last adjclose c",
            Self::FeedAnswer => "answer",
            Self::Rate => "supplyrate currentliquidityrate liquidityrate supplyapr supplyapy rate apr apy",
            Self::Utilisation => "utilisation utilization utilisationrate utilizationrate",
            Self::Supplied => "totalsupply supplyassets supplied",
            Self::Borrowed => "totalvariableborrows totalborrows borrowassets borrowed",
            Self::StableBorrowed => "totalstableborrows",
            Self::Cash => "liquidityassets availableliquidity liquidity cash",
            Self::Symbol => "symbol ticker pair marketuniquekey",
        };
        aliases.split_whitespace()
    }

    pub(super) fn is_lending(self) -> bool {
        matches!(
            self,
            Self::Rate | Self::Utilisation | Self::Supplied | Self::Borrowed | Self::StableBorrowed | Self::Cash
        )
    }
}
