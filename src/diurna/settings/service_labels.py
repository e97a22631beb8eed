"""Every word on the participants' pages, in English. `[service.labels]` replaces any of them."""

LABELS = {
    "agree": "I agree to take part",
    "ratings_heading": "Today",
    "not_answered": "Not answered yet",
    "yes": "Yes",
    "no": "No",
    "send": "Send",
    "sent": "Thank you. Your answers have arrived.",
    "kept_offline": "You are offline. Your answers are kept on this device, and will be sent later.",
    "help_heading": "Help is there for you",
    "upload_heading": "Send an export",
    "arrived_heading": "What has arrived",
    "forecast_heading": "Your forecast",
    "download": "Download my data",
    "withdraw": "Leave the study",
    "withdraw_question": "This deletes all that you have sent, and cannot be undone. Leave the study?",
    "withdrawn": "You have left the study, and what you sent is deleted.",
    "wrong_link": "This link does not work. Ask the study team for a new one.",
    "reminder_subject": "A reminder from your study",
    "reminder_text": "Please open your link to the study today.",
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
