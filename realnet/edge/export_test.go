package edge

// RegisterWith is Register with another time between pings, and another intake.
var RegisterWith = register
