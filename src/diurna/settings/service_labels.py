"""Every word on the participants' pages, in English. `[service.labels]` replaces any of them."""

# These five sets are shown only in a study that uses that part of the service.
CONSENT_LABELS = {
    "consent_heading": "Before you begin",
    "agree": "I agree to take part",
}
HELP_LABELS = {
    "help_heading": "Help is there for you",
}
FORECAST_LABELS = {
    "forecast_heading": "Your forecast",
    "forecast_hint": "How you may answer, going by your earlier days. It can be wrong, and is no medical advice.",
    "forecast_range": "Likely range",
    "forecast_yes": "Chance of a yes",
    "forecast_later": "It is shown once you have answered today's questions.",
    "forecast_none": "There is no forecast for you yet.",
}
REMINDER_LABELS = {
    "reminder_subject": "A reminder from your study",
    "reminder_text": "Please open your link to the study today.",
}
PHQ9_LABELS = {
    # The PHQ-9 (Kroenke et al. 2001) may be reproduced and translated without permission.
    "phq9_heading": "The last two weeks",
    "phq9_question": "Over the last 2 weeks, how often have you been bothered by any of the following problems?",
    "phq9_1": "Little interest or pleasure in doing things",
    "phq9_2": "Feeling down, depressed, or hopeless",
    "phq9_3": "Trouble falling or staying asleep, or sleeping too much",
    "phq9_4": "Feeling tired or having little energy",
    "phq9_5": "Poor appetite or overeating",
    "phq9_6": "Feeling bad about yourself, or that you are a failure or have let yourself or your family down",
    "phq9_7": "Trouble concentrating on things, such as reading the newspaper or watching television",
    "phq9_8": (
        "Moving or speaking so slowly that other people could have noticed? Or the opposite: being so fidgety or "
        "restless that you have been moving around a lot more than usual"
    ),
    "phq9_9": "Thoughts that you would be better off dead or of hurting yourself in some way",
    "phq9_answer_0": "Not at all",
    "phq9_answer_1": "Several days",
    "phq9_answer_2": "More than half the days",
    "phq9_answer_3": "Nearly every day",
}
LABELS = {
    "participant": "Participant",
    "needs_javascript": "This page needs JavaScript. Please turn it on.",
    "wrong_link": "This link does not work. Ask the study team for a new one.",
    "offline": "There is no connection. You can still answer.",
    "failed": "That did not work. Check your connection, and try again.",
    **CONSENT_LABELS,
    "ratings_heading": "Today",
    "ratings_hint": "Tap a line to answer. You can skip any question.",
    "ratings_later": "Today's questions open at",
    "nothing_due": "There is nothing more to answer today.",
    "not_answered": "Not answered yet",
    "clear": "Clear",
    "yes": "Yes",
    "no": "No",
    "send": "Send",
    "answer_one": "Answer at least one question first.",
    "sending": "Sending your answers.",
    "sent": "Thank you. Your answers have arrived.",
    "kept_offline": "Your answers are kept on this device. To send them, open this page when you have a connection.",
    "refused": "Your answers could not be taken. Check this device's date and time, and answer again.",
    **HELP_LABELS,
    "upload_heading": "Send an export",
    "upload_hint": "Export the data from your watch's app, and choose that file here. A zip file is fine.",
    "upload_choose": "Choose files",
    "upload_sent": "Thank you. It has arrived.",
    "upload_too_large": "This file is too large. Please tell the study team.",
    "upload_refused": "This file is empty, or its name cannot be used.",
    "arrived_heading": "What has arrived",
    "arrived_nothing": "Nothing has arrived yet.",
    "arrived_count": "Number",
    "arrived_latest": "Latest",
    "arrived_ratings": "Daily answers",
    "arrived_questionnaires": "Questionnaires",
    "arrived_beats": "Heartbeat uploads",
    "arrived_files": "Files",
    "file_waiting": "Being checked",
    "file_read": "Checked",
    "file_unreadable": "Could not be read. The study team can see this.",
    **FORECAST_LABELS,
    "rights_heading": "Your data",
    "download": "Download my data",
    "withdraw": "Leave the study",
    "withdraw_question": "This deletes all that you have sent, and cannot be undone. Leave the study?",
    "withdraw_yes": "Delete and leave",
    "withdraw_no": "Stay",
    "withdrawn": "You have left the study, and what you sent is deleted.",
    **REMINDER_LABELS,
    **PHQ9_LABELS,
}
