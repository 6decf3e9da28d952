//! Names for the variants of a setting.

/// Implements `FromStr` and `Display` for an enum from one list of names.
macro_rules! named {
    ($type:ty, $setting:literal, $($variant:ident = $name:literal),+) => {
        impl std::str::FromStr for $type {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                match text.to_ascii_lowercase().as_str() {
                    $($name => Ok(Self::$variant),)+
                    _ => {
                        let names = [$($name),+].join(", ");
                        Err($crate::Error::Setting(format!("`{}` must be one of {names}, not {text:?}", $setting)))
                    }
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.pad(match self {
                    $(Self::$variant => $name,)+
                })
            }
        }
    };
}
