"""`vsrl learn`: from questions and answers to a policy that investigates, with its report and export."""
