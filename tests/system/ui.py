"""The Prefect UI, as a person uses it."""

import re

from playwright.sync_api import expect


class UI:
    def __init__(self, page, factory):
        self.page, self.factory = page, factory
        self.dialog = page.get_by_role("dialog", name="Resume Flow Run")

    def visit(self, path):
        self.page.goto(f"{self.factory.url}/v2{path}")

    def sign_in(self):
        self.page.goto(self.factory.url)
        self.page.get_by_role("textbox").fill(self.factory.station.password)
        self.page.get_by_role("button", name="Login").click()
        expect(self.page.get_by_role("button", name="Logout")).to_be_visible()

    def fill(self, fields):
        for label, text in fields.items():
            self.page.get_by_label(re.compile(rf"^{label}\s*(\(Optional\))?$")).fill(text)

    def trigger(self, deployment, fields):
        """Returns the id of the new flow run."""
        self.visit(f"/deployments/deployment/{self.factory.deployment(deployment)['id']}/run")
        self.fill(fields)
        with self.page.expect_response("**/create_flow_run") as created:
            self.page.get_by_role("button", name="Submit").click()
        return created.value.json()["id"]

    def choose_from_menu(self, flow_run_id, item):
        self.visit(f"/runs/flow-run/{flow_run_id}")
        self.page.get_by_role("button", name="Open menu").click()
        self.page.get_by_role("menuitem", name=item).click()

    def open_form(self, job, topic):
        job.suspended(topic)
        self.choose_from_menu(job.flow_run_id, "Resume")
        expect(self.dialog.get_by_label("Your name")).to_be_visible()

    def select(self, label, option):
        self.dialog.get_by_role("button", name=f"Select {label}").click()
        self.page.get_by_role("option", name=option, exact=True).click()

    def resume(self, decision=None, fields=None):
        """Returns why the server refused the form, if it did."""
        if decision:
            self.select("Decision", decision)
        self.fill({"Your name": "Sam"} | (fields or {}))
        with self.page.expect_response("**/resume") as sent:
            self.dialog.get_by_role("button", name="Resume").click()
        return sent.value.json()["details"].get("reason")

    def cancel(self, flow_run_id):
        self.choose_from_menu(flow_run_id, "Cancel")
        with self.page.expect_response("**/set_state"):
            self.page.get_by_role("alertdialog").get_by_role("button", name="Cancel Flow Run").click()
