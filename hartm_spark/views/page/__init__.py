"""The browser page that report.html and `hartm serve` share: its data is made here, and its scripts are in assets/."""
