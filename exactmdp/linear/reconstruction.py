"""Recovering the denominator of a fraction from its leading binary digits."""

_EVIDENCE = 20  # bits by which a fraction must fit better than chance would allow
_PLAIN_STEPS = 200


def _euclid(a: int, b: int, bits: int) -> tuple[int, int, int, int]:
    """Cofactors (p, q, r, s) such that p*a + q*b and r*a + s*b are the remainders on either side of ``bits`` bits.

    The leading digits decide the early quotients, so they are found first, by recursion. A wrong last
    quotient does no harm: the cofactors stay unimodular and the next step mends it.
    """
    p, q, r, s = 1, 0, 0, 1
    while b.bit_length() > bits:
        half = (a.bit_length() - bits) // 2
        if half > _PLAIN_STEPS // 2 and b.bit_length() > a.bit_length() - half:
            shift = max(a.bit_length() - 2 * half - 16, 0)
            e, f, g, h = _euclid(a >> shift, b >> shift, a.bit_length() - shift - half)
            a, b = e * a + f * b, g * a + h * b
            p, q, r, s = e * p + f * r, e * q + f * s, g * p + h * r, g * q + h * s
            if a < 0:
                a, p, q = -a, -p, -q
            if b < 0:
                b, r, s = -b, -r, -s
            if a < b:
                a, p, q, b, r, s = b, r, s, a, p, q
            if b.bit_length() <= bits:
                break
        quotient, rest = divmod(a, b)
        a, b, p, q, r, s = b, rest, r, s, p - quotient * r, q - quotient * s
    return p, q, r, s


def denominator_of(digits: int, precision: int) -> int | None:
    """The denominator of a fraction that ``digits / 2**precision`` is remarkably near, if there is one."""
    if precision <= 2 * _EVIDENCE:
        return None
    unit = 1 << precision
    digits &= unit - 1
    _, _, r, s = _euclid(unit, digits, precision // 2)
    remainder = r * unit + s * digits
    return abs(s) if s.bit_length() + remainder.bit_length() < precision - _EVIDENCE else None
