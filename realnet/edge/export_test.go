package edge

// RegisterWithPings is Register with another time between pings.
var RegisterWithPings = register
