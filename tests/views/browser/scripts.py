"""For tests that go through hundreds of views, and so run inside the page."""

# The first lines of such a script. `visit` shows an address, and `unfold` opens the whole tree.
_PRELUDE = """
    const all = (selector, inside = document) => [...inside.querySelectorAll(selector)];
    const drawn = async () => {
        while (document.querySelector("main").ariaBusy === "true") await scheduler.postTask(() => {});
    };
    const visit = (address) => {
        dispatchEvent(new CustomEvent("go", {detail: {address: `#${address}`, replace: true}}));
        return drawn();
    };
    const unfold = () => {
        for (let shut; (shut = document.querySelector(".item:has([aria-expanded=false]) .fold")); ) shut.click();
    };
"""


def in_page(parameters, body):
    return f"async ({parameters}) => {{{_PRELUDE}{body}}}"
