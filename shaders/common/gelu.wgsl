// gelu(x) = x P(N(0, 1) < x). WGSL has no erf: the tail is Abramowitz and Stegun's 7.1.26, good to 1e-7.
fn gelu(x: vec4f) -> vec4f {
    let z = min(abs(x) * 0.70710678, vec4f(9.0));
    let t = 1.0 / (1.0 + 0.3275911 * z);
    let series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    let tail = 0.5 * series * exp(-z * z);
    return x * select(tail, 1.0 - tail, x > vec4f());
}
