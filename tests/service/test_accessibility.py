from tests.service.accessibility import PHONE, accessibility_faults


def test_the_sign_in_page_is_accessible_and_planted_faults_are_found(service, browser):
    with browser.new_page(viewport=PHONE) as page:
        page.goto(f"{service.url}/staff/sign-in")
        assert accessibility_faults(page) == []
        page.evaluate("""() => {
            document.querySelector("label").remove();
            Object.assign(document.querySelector("h1").style, {color: "#ddd", width: "900px"});
        }""")
        kinds = {fault.partition(":")[0] for fault in accessibility_faults(page)}
        assert kinds == {"label", "color-contrast", "the page is wider than the window"}
