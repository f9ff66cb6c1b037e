"""Working a page as its reader does, and comparing what it shows with a result."""

import sympy

import exactmdp as em

_PLACES = """host => [...host.shadowRoot.querySelectorAll("[data-state]")].map(place => [
    Number(place.dataset.state), place.dataset.exact, place.querySelector(".value").textContent, place.ariaLabel])"""
_UNBOUNDED = {sympy.oo: "1/0", -sympy.oo: "-1/0"}


def number(text):
    return sympy.S(text.strip("=≈\u00a0 Q").replace("−", "-").replace("∞", "oo"), rational=True)


class Reader:
    def __init__(self, tab, index=0):
        self.tab, self.host = tab, tab.locator("[data-exactmdp]").nth(index)

    def press(self, name):
        self.host.get_by_role("button", name=name, exact=True).dispatch_event("click")

    def box(self, name):
        return self.host.get_by_label(f"Value of {name}", exact=True)

    def type(self, **values):
        for name, value in values.items():
            self.box(name).evaluate("(box, x) => { box.value = x; box.dispatchEvent(new Event('change')) }", str(value))

    def texts(self, selector):
        return self.host.locator(selector).all_text_contents()

    @property
    def status(self):
        return self.texts(".status")[0]

    @property
    def places(self):
        """By state: the exact value, the value as shown, and what a screen reader says."""
        return [rest for _, *rest in sorted({place[0]: place for place in self.host.evaluate(_PLACES)}.values())]

    def shows_values(self, values):
        for (exact, text, _), value in zip(self.places, values.values(), strict=True):
            if value in _UNBOUNDED or getattr(value, "is_Rational", False):
                assert exact == _UNBOUNDED.get(value, str(value))
            else:
                assert exact == ""
            if value not in _UNBOUNDED:
                assert abs(number(text) - sympy.N(value)) <= 0.0051 * max(1, abs(sympy.N(value)) / 10)

    def shows_actions(self, mdp, actions):
        for (_, text, said), state in zip(self.places, mdp.states, strict=True):
            assert said == ", ".join(map(str, [state, text, *actions.get(state, ())]))

    def shows_optimum(self, mdp, **point):
        solution = em.solve(mdp).at(point) if len(point) == 1 else em.solve(mdp.subs(point), method="exact")
        self.shows_values(solution.values)
        self.shows_actions(mdp, solution.greedy_actions)
        return solution

    def shows_backups(self, state, mdp, q_values):
        """In fractions, each sum must come to its Q."""
        self.press("Fractions")
        self.host.get_by_label("State", exact=True).select_option(index=mdp.states.index(state))
        expected = [q_values[state, action] for action in mdp.actions(state)]
        assert list(map(number, self.texts(".q"))) == expected
        sums = [line.split("=")[1].replace("×", "*").replace(" (", "*(") for line in self.texts(".numbers")]
        assert [number(text.replace("**", "*").replace("+*", "+").replace("−*", "−")) for text in sums] == expected
        self.press("Decimals")

    def shows_nothing(self):
        assert {text for _, text, _ in self.places} == {""}
        assert self.texts(".q") == [] and self.texts(".result") == [""]
